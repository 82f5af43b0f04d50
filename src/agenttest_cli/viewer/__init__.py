"""The local web viewer, and what the reporting commands print and write."""
