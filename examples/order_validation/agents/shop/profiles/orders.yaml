rows:
  - {order_id: ORD-1001}
  - {order_id: ORD-1002}
