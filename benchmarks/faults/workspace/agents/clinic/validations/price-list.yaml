endpoints:
  - name: price_list
    url: WEB_URL/prices
    validation_mappings:
      - {label: cleaning_price, json_path: $.cleaning, description: The price of a cleaning in dollars}
