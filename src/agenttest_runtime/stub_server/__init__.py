"""The server that a deployed agent's tools point to during a test."""
