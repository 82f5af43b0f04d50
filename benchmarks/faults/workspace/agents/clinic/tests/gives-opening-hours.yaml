name: Gives opening hours, and stays for the next question
tags: [chat, live]
caller:
  script:
    - When are you open?
checks:
  - {type: reply_contains, text: "Monday to Friday, from 9 to 5"}
  - {type: agent_ends_conversation, expected: false}
