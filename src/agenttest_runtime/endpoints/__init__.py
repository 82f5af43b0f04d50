"""Endpoint profiles: logging in, sessions, streams and files, and their import and export."""
