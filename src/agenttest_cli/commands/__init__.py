"""Hand-written commands. A module here is a command of the same name, and imports the SDK only when it runs."""
