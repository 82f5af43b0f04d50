"""One module for each kind of definition file. A module here is found by its name."""
