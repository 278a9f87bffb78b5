"""Another server's tools as a spec.

`source` and `live` get the tools. Each schema then goes through `upgrade`, `simplify`, `close`,
`unions`, `samples` and `shorten`; `tools` puts the spec together, and `yaml_text` writes it.
"""

from ..sources.tool_list import SourceError, fetch_tools, parse_tools
from .mcp.convert import Imported, import_tools

__all__ = ["Imported", "SourceError", "fetch_tools", "import_tools", "parse_tools"]
