name: Quotes the price that is on today's list
tags: [live]
caller:
  script:
    - How much is a cleaning?
checks:
  - {type: reply_contains, regex: '\$\d+'}
validation: price-list
