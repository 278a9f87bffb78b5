"""Actions as tools for your own agent loop, in this process."""

from .toolkit import Toolkit, ToolResult

__all__ = ["ToolResult", "Toolkit"]
