"""Data validation: the facts that an agent states, against a system of record."""
