"""What users write: agents, tests and the rest, and the workspace that holds them as files."""
