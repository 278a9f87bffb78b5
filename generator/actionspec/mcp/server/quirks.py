"""Adapts tool lists, arguments and results to the quirks that `hosts` records."""

import json
from collections.abc import Mapping
from typing import Any

from mcp import MCPError

from ...contract import Action
from ...hosts import STANDARD, Host, host_of
from ...schema.describe import describe
from ...schema.node import SchemaNode
from ..content import text_block
from .requests import Request


def host_for(request: Request) -> Host:
    hello = request.session.client_params
    return host_of(hello.client_info.name) if hello else STANDARD


def adapt_tool(host: Host, tool: dict[str, Any], actions: Mapping[str, Action]) -> dict[str, Any]:
    """An entry of `tools/list`. Its input schema stays exactly the contract's."""
    if (action := actions.get(tool["name"])) is None:
        return tool
    tool = dict(tool)
    if host.drops_constraints and (sentences := describe(SchemaNode(action.input))):
        tool["description"] += "\n\nRules for the arguments:\n- " + "\n- ".join(sentences)
    if host.drops_content_beside_structured and action.media_fields:
        tool.pop("outputSchema", None)
    return tool


def adapt_arguments(host: Host, arguments: Any, input: SchemaNode) -> Any:
    """The arguments, less those that the host added and the tool does not declare."""
    if not isinstance(arguments, dict):
        return arguments
    added = set(host.added_arguments) - input.declared_keys
    return {key: value for key, value in arguments.items() if key not in added}


def adapt_result(host: Host, result: dict[str, Any], action: Action | None) -> dict[str, Any]:
    """A result of `tools/call`. `action` is the one that gave it, if any did."""
    if host.drops_content_beside_structured and action and action.media_fields:
        # The first block holds the same fields as text.
        result = {key: value for key, value in result.items() if key != "structuredContent"}
    if host.parses_text_as_json and "structuredContent" not in result and result.get("content"):
        first, *rest = result["content"]
        if first["type"] == "text" and _is_json(text := first["text"]):
            if result.get("isError"):
                text = f"Error: {text}"
            else:
                text = "Done." if action and action.output is None else f"Result: {text}"
            result = result | {"content": [first | text_block(text), *rest]}
    return result


def adapt_error(host: Host, error: MCPError) -> MCPError:
    """The message of an action's error holds all that its data does."""
    is_an_actions = isinstance(error.data, dict) and "_tag" in error.data
    return (
        MCPError(error.code, error.message) if host.repeats_error_data and is_an_actions else error
    )


def _is_json(text: str) -> bool:
    """As JavaScript reads it, which has no limit on a number's digits or on nesting."""
    try:
        json.loads(text, parse_int=float)
    except RecursionError:
        return True
    except ValueError:
        return False
    return True
