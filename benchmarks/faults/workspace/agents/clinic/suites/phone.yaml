description: Spoken calls.
tags: [phone]
metric_set: phone
