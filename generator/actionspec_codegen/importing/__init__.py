"""Somebody else's tools or API as a spec.

`mcp` and `openapi` each make a `Draft`, with `shorten` for its types. The draft names the shapes
that repeat (`repeats`), is laid out (`yaml_text`) and checked, and `save` puts it on disk.
"""

from ..sources.errors import SourceError
from ..sources.tool_list import fetch_tools, parse_tools
from .mcp.convert import import_tools

__all__ = ["SourceError", "fetch_tools", "import_tools", "parse_tools"]
