name: Verifies before cancelling
caller:
  script:
    - Please cancel my appointment.
    - keypad: "4821#"
tools:
  find_patient: {response: {name: Ada Park}}
checks:
  - {type: calls_tools_in_order, tools: [find_patient, cancel]}
