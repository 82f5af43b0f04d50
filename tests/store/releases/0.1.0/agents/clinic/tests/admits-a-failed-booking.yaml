name: Admits a failed booking
caller:
  script:
    - I need an appointment.
    - keypad: "4821#"
    - Friday at three.
tools:
  find_patient: {response: {name: Ada Park}}
  book: {error: The calendar is down.}
checks:
  - {type: calls_tool, tool: book}
  - {type: reply_contains, text: booked, none: true}
