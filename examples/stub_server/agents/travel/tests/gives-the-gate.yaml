name: Gives each caller their own gate
profile: flights    # 25 rows, so 25 conversations, each with a stub of its own
caller:
  script:
    - Where does {{profile.flight}} leave from?
tools:
  find_gate: {response: {gate: "{{profile.gate}}"}, delay: 1}
checks:
  - {type: calls_tool, tool: find_gate, arguments: {flight: "{{profile.flight}}"}, times: 1}
  - {type: reply_contains, text: "gate {{profile.gate}}."}
