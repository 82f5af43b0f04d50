"""Measurements of a call. Each is declared in families/, and scoring.py makes them."""
