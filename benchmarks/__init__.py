"""Benchmarks. docs/figures.md gives each one's command and result."""
