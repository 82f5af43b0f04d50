tool_results:
  - tool: get_price
    validation_mappings:
      - {label: cleaning_price, json_path: $.price, description: The price of a cleaning in dollars}
