"""A server as the MCP SDK serves it, on any transport."""
