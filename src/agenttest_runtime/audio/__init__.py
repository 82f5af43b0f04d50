"""Reading, writing and measuring sound. Everything here needs the `voice` extra."""
