"""Clients of the platforms that agents live on."""
