"""The runtime: definitions, conversations, grading and storage. It knows nothing of the SDK, MCP or the CLI."""

__version__ = "0.1.0"
