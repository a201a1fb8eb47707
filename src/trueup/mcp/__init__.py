"""The MCP server: the operations that are declared as tools, for agents."""
