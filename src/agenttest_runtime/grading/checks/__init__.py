"""Checks: rules evaluated in code. Each registers itself under its `type`."""
