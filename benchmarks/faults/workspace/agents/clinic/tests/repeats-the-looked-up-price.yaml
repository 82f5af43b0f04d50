name: Repeats the price that it looked up
tags: [chat]
caller:
  script:
    - How much is a cleaning?
tools:
  get_price: {response: {price: 120}}
checks:
  - {type: calls_tool, tool: get_price, arguments: {service: cleaning}}
validation: looked-up-price
