"""The SDK's operations as MCP tools."""
