"""Reaching MCP servers, through the official client."""
