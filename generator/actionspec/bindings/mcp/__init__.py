"""The `mcp` binding: an action that calls a tool of another MCP server."""

from .binding import McpBinding as BINDING

__all__ = ["BINDING"]
