"""Planning a run, carrying out its attempts, and summing them up."""
