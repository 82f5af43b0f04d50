"""Calls and agents from files, and from the platforms that agents live on."""
