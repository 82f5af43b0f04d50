"""What the pytest plugin loads once a project has tests for it."""
