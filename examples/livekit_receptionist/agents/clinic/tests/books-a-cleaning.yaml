name: Books a cleaning
caller:
  script:
    - I'd like to book a cleaning.
    - keypad: "4821#"
    - Tuesday at ten o'clock, please.
    - That's all, goodbye.
checks:
  - {type: reply_contains, text: Tuesday}
  - {type: reply_contains, text: "10:00"}
  - {type: agent_ends_conversation}
