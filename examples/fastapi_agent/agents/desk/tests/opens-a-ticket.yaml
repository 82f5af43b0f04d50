name: Opens a ticket
tags: smoke
caller:
  script:
    - My printer is on fire.
    - Yes, please.
checks:
  - {type: calls_tool, tool: open_ticket, arguments: {summary: My printer is on fire.}, times: 1}
  - {type: reply_contains, text: Your ticket is T-1042}
repeat: 3
