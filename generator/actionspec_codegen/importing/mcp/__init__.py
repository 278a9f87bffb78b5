"""An MCP server's list of tools as a spec."""
