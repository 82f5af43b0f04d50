name: Moves a visit, and asks who is calling only once
tags: [chat]
caller:
  script:
    - I have to cancel my visit.
    - keypad: "4821#"
    - Can I book another?
    - Monday at nine.
tools:
  find_patient: {response: {name: Ada Park}}
  book: {response: {ok: true}}
checks:
  - {type: calls_tool, tool: find_patient, times: 1}
  - {type: calls_tools_in_order, tools: [cancel, book]}
