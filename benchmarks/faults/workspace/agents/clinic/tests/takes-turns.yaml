name: Talks on through an mm-hm, and stops when interrupted
tags: [phone]
caller:
  script:
    - When are you open?
    - {backchannel: Mm-hm, after: 0.5}
    - What else can you do?
    - {interrupt: "Sorry, how much does a cleaning cost?", after: 1}
tools:
  get_price: {response: {price: 120}}
checks:
  - {type: reply_contains, text: Friday}
  - {type: calls_tool, tool: get_price}
