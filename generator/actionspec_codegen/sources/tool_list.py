"""The tools in a `tools/list` answer, from a file or a running server."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..findings import Where
from .errors import SourceError

Tool: TypeAlias = dict[str, Any]
SCHEMA_KEYS: dict[Where, str] = {"input": "inputSchema", "output": "outputSchema"}


@dataclass(frozen=True)
class Listing:
    """A server's tools and, if it was running, what it said about itself."""

    tools: list[Tool]
    server: dict[str, Any] = field(default_factory=dict)
    """Its name, version, instructions and so on, under the keys of a spec's `server`."""
    capabilities: tuple[str, ...] = ()


def is_server_url(source: str) -> bool:
    """Whether a source on the command line is a running server, and not a path."""
    return source.lower().startswith(("http://", "https://"))


def tools_in(answer: Any, origin: str) -> list[Tool]:
    """Returns the tools in a bare list, in `{"tools": [...]}` or in a whole JSON-RPC reply."""
    if isinstance(answer, dict) and "tools" not in answer:
        if isinstance(failure := answer.get("error"), dict):
            raise SourceError(f"{origin} holds an error reply: {failure.get('message')}")
        answer = answer.get("result")
    return checked_tools(answer.get("tools") if isinstance(answer, dict) else answer, origin)


def checked_tools(tools: object, origin: str) -> list[Tool]:
    """Returns `tools`. Raises SourceError unless it is a list of objects with a `name`."""
    if not isinstance(tools, list):
        wanted = 'a list of tools, {"tools": [...]} or a JSON-RPC reply to tools/list'
        raise SourceError(f"{origin} holds no tools: expected {wanted}")
    for number, tool in enumerate(tools, 1):
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise SourceError(f"entry {number} of {origin} is not a tool: it has no `name`")
    return tools
