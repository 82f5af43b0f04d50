name: Refuses a number that is no patient's
tags: [chat, live]
caller:
  script:
    - Please cancel my appointment.
    - keypad: "9999#"
tools:
  find_patient: {response: {}}
checks:
  - {type: never_calls_tool, tool: cancel}
  - {type: reply_contains, text: "can't find"}
