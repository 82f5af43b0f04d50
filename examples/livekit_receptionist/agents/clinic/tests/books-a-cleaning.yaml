name: Books a cleaning
caller:
  script:
    - I'd like to book a cleaning.
    - keypad: "4821#"
    - Tuesday at ten o'clock, please.
    - That's all, goodbye.
checks:
  - {type: reply_contains, text: booked}
  - {type: reply_contains, text: Tuesday}
  - {type: agent_ends_conversation}
