"""An agent's setup on a platform, turned into a definition."""
