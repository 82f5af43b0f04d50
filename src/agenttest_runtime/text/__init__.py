"""Reading text as it is spoken and written."""
