"""The tools in a `tools/list` answer, from a file or a running server."""

import json
from typing import Any, TypeAlias

from ..diagnostics import printable

Tool: TypeAlias = dict[str, Any]


class SourceError(Exception):
    """Why the tools cannot be had or used, in one line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def parse_tools(data: bytes, origin: str) -> list[Tool]:
    """A bare list, `{"tools": [...]}` or a whole JSON-RPC reply. Duplicates are kept."""
    try:
        answer = json.loads(data)
    except ValueError as error:
        raise SourceError(f"{origin} is not JSON: {error}") from None
    except RecursionError:
        raise SourceError(f"{origin} is nested too deeply") from None
    if isinstance(answer, dict) and "tools" not in answer:
        if isinstance(failure := answer.get("error"), dict):
            raise SourceError(f"{origin} holds an error reply: {failure.get('message')}")
        answer = answer.get("result")
    return listed_tools(answer.get("tools") if isinstance(answer, dict) else answer, origin)


def fetch_tools(
    *, url: str | None = None, command: str | None = None, timeout: float = 30
) -> list[Tool]:
    """Every page of a running server's tools, as it sent them. `timeout` covers all of it."""
    # The SDK is slow to import, and reading a file does not need it.
    from .live import over_http, over_stdio

    if url is not None and command is None:
        return over_http(url, timeout)
    if command is not None and url is None:
        return over_stdio(command, timeout)
    raise SourceError("give either a URL or a command")


def listed_tools(tools: object, origin: str) -> list[Tool]:
    if not isinstance(tools, list):
        wanted = 'a list of tools, {"tools": [...]} or a JSON-RPC reply to tools/list'
        raise SourceError(f"{origin} holds no tools: expected {wanted}")
    for number, tool in enumerate(tools, 1):
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise SourceError(f"entry {number} of {origin} is not a tool: it has no `name`")
    return tools
