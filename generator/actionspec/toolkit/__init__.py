"""Actions as tools for your own agent loop, in this process."""

from .tool import ToolResult
from .toolkit import Toolkit

__all__ = ["ToolResult", "Toolkit"]
