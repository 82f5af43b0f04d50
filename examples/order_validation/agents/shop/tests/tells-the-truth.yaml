name: Tells the truth about an order
profile: orders
validation: orders
caller:
  script:
    - Where is my order {{profile.order_id}}?
