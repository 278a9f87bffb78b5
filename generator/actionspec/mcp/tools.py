"""The tools that a server lists: its actions or the search tools, and the one for tasks."""

from collections.abc import Collection, Mapping
from typing import Any

from ..contract import SEARCH_TOOLS, WAIT_TOOL, Action
from ..schema.walk import Schema, closed_object
from .protocol import NEWEST, has_icons, is_modern

SEARCH, DESCRIBE, READ, WRITE = SEARCH_TOOLS

MAX_QUERY_LENGTH = 1000

_NAME = {"type": "string", "description": f"The action's name, as {SEARCH} gave it."}
_ARGUMENTS = {
    "description": "The action's arguments: an object that fits its inputSchema, or its JSON text.",
    "anyOf": [{"type": "object", "additionalProperties": True}, {"type": "string"}],
}
_QUERY = {
    "type": "string",
    "maxLength": MAX_QUERY_LENGTH,
    "description": "What you want to do, in a few words, such as 'cancel an order'.",
}


def listed_tools(
    actions: Mapping[str, Action], *, search: bool, revision: str = NEWEST
) -> list[dict[str, Any]]:
    """The `tools/list` entries of a server that shows these actions."""
    tools = offered(actions, search=search)
    if any(action.task for action in actions.values()):
        tools[WAIT_TOOL] = wait_tool()
    return [tool_entry(name, action, revision) for name, action in tools.items()]


def offered(actions: Mapping[str, Action], *, search: bool) -> dict[str, Action]:
    """What a model is offered by name: the actions that are tools, or the search tools for them."""
    tools = {name: action for name, action in actions.items() if action.tool}
    if not search:
        return tools
    listed = search_tools(tools.values())
    if all(action.read_only for action in tools.values()):
        del listed[WRITE]
    return listed


def tool_entry(name: str, action: Action, revision: str) -> dict[str, Any]:
    """An action's entry in `tools/list`, less what the revision cannot carry."""
    entry = action.as_tool(name)
    if not is_modern(revision) and entry.get("outputSchema", {}).get("type") != "object":
        entry.pop("outputSchema", None)
    if not has_icons(revision):
        entry.pop("icons", None)
    return entry


def search_tools(actions: Collection[Action]) -> dict[str, Action]:
    """The four search tools. Each that calls actions has the most conservative of their hints."""
    reads = [action for action in actions if action.read_only]
    writes = [action for action in actions if not action.read_only]
    calls = closed_object({"name": _NAME, "arguments": _ARGUMENTS}, ["name"])
    return {
        SEARCH: _built_in(
            "Search actions",
            "Find actions of this server by what they do. Gives the best ten, each with its name, "
            f"a summary and whether it is read-only. Start here, then use {DESCRIBE}.",
            closed_object({"query": _QUERY}, ["query"]),
        ),
        DESCRIBE: _built_in(
            "Describe an action",
            "Get an action's full description and the schemas of its arguments and result. "
            "Read it before you first call the action.",
            closed_object({"name": _NAME}, ["name"]),
        ),
        READ: _built_in(
            "Call a read-only action",
            "Call an action that is read-only, and get its result. It changes nothing.",
            calls,
            open_world=_shared_hint(reads, "open_world", False),
        ),
        WRITE: _built_in(
            "Call an action that writes",
            f"Call an action that is not read-only, and get its result. For others, use {READ}.",
            calls,
            read_only=False,
            destructive=_shared_hint(writes, "destructive", False),
            open_world=_shared_hint(writes, "open_world", False),
        ),
    }


def wait_tool() -> Action:
    """The tool by which a client without MCP's tasks extension gets a task's result."""
    return _built_in(
        "Wait for a task",
        "Wait for a call that answered StillRunning, and get its result. "
        "If the answer is StillRunning again, call this again.",
        closed_object({"id": {"type": "string", "description": "The id in that answer."}}, ["id"]),
    )


def _built_in(title: str, description: str, input: Schema, **hints: Any) -> Action:
    hints = {"read_only": True, "open_world": False} | hints
    return Action(
        title=title,
        description=description,
        caller="anyone",
        approval="never",
        input=input,
        output={},
        **hints,
    )


def _shared_hint(actions: list[Action], hint: str, value: bool) -> bool | None:
    """The value if every action states it. Otherwise None, which leaves MCP's own default."""
    return value if all(getattr(action, hint) is value for action in actions) else None
