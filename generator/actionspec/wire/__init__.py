"""What servers and clients both know about MCP and REST."""
