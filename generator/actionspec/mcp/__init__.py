"""MCP: its revisions, content and tool lists, the server, and the search tools."""
