"""MCP servers as apps."""
