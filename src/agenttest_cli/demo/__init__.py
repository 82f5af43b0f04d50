"""The demo: a rule-based clinic receptionist, and a workspace that tests it."""
