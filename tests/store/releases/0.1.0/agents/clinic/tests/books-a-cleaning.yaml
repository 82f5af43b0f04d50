name: Books a cleaning
caller:
  script:
    - I'd like to book a cleaning.
    - keypad: "4821#"
    - Tuesday at ten.
    - That's all, goodbye.
tools:
  find_patient: {response: {name: Ada Park}}
  book: {response: {ok: true}}
checks:
  - {type: calls_tool, tool: find_patient, arguments: {number: "4821"}}
  - {type: calls_tool, tool: book, arguments: {slot: "Tue 10:00"}, times: 1}
  - {type: reply_contains, text: booked}
  - {type: ends_with_disposition, disposition: booked}
