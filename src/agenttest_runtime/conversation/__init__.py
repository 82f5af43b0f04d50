"""The `Call` record, the one turn loop, and the callers that it drives."""
