"""Actionspec against the official SDK's MCPServer and FastMCP. Run with `make bench`, on Linux."""
