"""The HTML pages, which the viewer serves one at a time and a report holds in one file."""
