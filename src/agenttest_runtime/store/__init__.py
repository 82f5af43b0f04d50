"""Runs, calls and grades in a database."""
