"""The `string` command and the MCP relay. Imports only `wire` and the standard library."""
