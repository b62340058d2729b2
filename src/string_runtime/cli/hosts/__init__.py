"""MCP hosts: String's entry in each, and the rules that must hold in String as they did there."""
