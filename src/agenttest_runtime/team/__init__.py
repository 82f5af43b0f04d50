"""Several machines: workers on DBOS queues, and schedules. One machine needs none of it."""
