name: Books by phone
tags: [phone]
caller:
  script:
    - Hello there, I would like to book an appointment for next week.
    - keypad: "4421#"
    - Tuesday at ten, please.
tools:
  find_patient: {response: {name: Ada Park}}
  book: {response: {ok: true}}
checks:
  - {type: calls_tool, tool: find_patient, arguments: {number: "4421"}}
  - {type: calls_tool, tool: book, arguments: {slot: "Tue 10:00"}, times: 1}
  - {type: reply_contains, text: Tuesday}
