"""The MCP server: a thin layer on the SDK."""
