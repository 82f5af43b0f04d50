"""The stages of grading. Each registers itself, and imports heavy libraries only when it has work."""
