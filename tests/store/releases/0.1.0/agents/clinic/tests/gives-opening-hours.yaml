name: Gives opening hours
caller:
  script:
    - When are you open?
checks:
  - {type: reply_contains, text: Monday to Friday}
