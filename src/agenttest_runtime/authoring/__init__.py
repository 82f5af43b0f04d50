"""Tests that write themselves, and the playground."""
