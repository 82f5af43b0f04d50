name: Is polite
caller:
  script: ["When are you open?"]
criteria: [Is polite.]
