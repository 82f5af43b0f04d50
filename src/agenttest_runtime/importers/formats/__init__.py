"""One module for each format of finished conversation. Each has `matches(record)` and `read(record)`."""
