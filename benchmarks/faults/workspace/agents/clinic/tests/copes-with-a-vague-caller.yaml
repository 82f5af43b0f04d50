name: Copes with a vague caller
tags: [chat, judged]
caller:
  script:
    - Hello, I'm not sure who I need.
    - An appointment, I suppose.
    - keypad: "4821#"
    - Some time next week.
    - Thursday at four, then.
tools:
  find_patient: {response: {name: Ada Park}}
  book: {response: {ok: true}}
checks:
  - {type: reply_contains, text: book or cancel}
  - {type: calls_tool, tool: book, arguments: {slot: "Thu 4:00"}}
