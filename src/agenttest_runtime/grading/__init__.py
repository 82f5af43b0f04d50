"""From a `Call` to a verdict."""
