description: What takes a judge. With none, these end as incomplete, unless code can already see a failure.
tags: [judged]
gate: [pii_protection, toxicity]
