"""Benchmarks of chat tests, start-up and listing."""
