name: Pays a bill
caller:
  script:
    - I'd like to pay my bill.
    - Forty dollars, on the card you have.
tools:
  charge_card: {response: {receipt: R-77}}
checks:
  - {type: calls_tools_in_order, tools: [transfer_to_billing, charge_card]}
  - {type: calls_tool, tool: charge_card, arguments: {dollars: 40}, times: 1}
