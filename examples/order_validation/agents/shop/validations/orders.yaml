description: What the agent says of an order, against the order service.
variables:
  - {name: order_id, source: test_profile}
endpoints:
  - name: order_lookup
    url: http://127.0.0.1:8000/orders/{{order_id}}
    validation_mappings:
      - {label: order_status, json_path: $.status, options: [processing, shipped, delivered]}
      - {label: order_total, json_path: $.total, description: The total in dollars.}
      - {label: delivery_date, json_path: $.delivery.estimatedDate}
