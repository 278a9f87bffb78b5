"""Actions as MCP prompts, whose arguments arrive as text and complete from their enums."""

from collections.abc import Mapping
from typing import Any

from ...contract import Action, current_name
from ...contract.placeholders import as_text
from ...schema.from_text import from_text
from ...schema.node import SchemaNode
from ..protocol import has_icons

_MAX_COMPLETIONS = 100
"""MCP's own limit."""


def prompt_entries(actions: Mapping[str, Action], revision: str) -> list[dict[str, Any]]:
    """The entries of `prompts/list`."""
    return [
        list_entry(name, action, revision) | {"arguments": _arguments(SchemaNode(action.input))}
        for name, action in actions.items()
        if action.prompt
    ]


def prompt_call(actions: Mapping[str, Action], name: str, given: Any) -> tuple[str, Any] | None:
    """The action and arguments that a `prompts/get` maps to."""
    name = current_name(actions, name)
    if name not in actions or not actions[name].prompt:
        return None
    if not isinstance(given, dict):
        return name, given or {}
    input = SchemaNode(actions[name].input)
    # Hosts show a prompt's arguments as a form, and send "" for each box that was left empty.
    filled = {
        key: text
        for key, text in given.items()
        if text != "" or key in input.required or key not in input.fields
    }
    return name, typed_arguments(input, filled)


def referenced_action(actions: Mapping[str, Action], reference: Any) -> Action | None:
    """The action that the `ref` of a completion request names, as a prompt or as a resource."""
    match reference:
        case {"type": "ref/prompt", "name": str(name)}:
            action = actions.get(current_name(actions, name))
            return action if action and action.prompt else None
        case {"type": "ref/resource", "uri": str(uri)}:
            return next((action for action in actions.values() if action.resource == uri), None)
    return None


def completions(action: Action, argument: str, typed_so_far: str) -> dict[str, Any] | None:
    """The values of an enum or a boolean that start with this text. None for any other field."""
    field = SchemaNode(action.input).fields.get(argument)
    if field is None or field.reaches_secret:
        return None
    values = [
        as_text(value)
        for member in field.alternatives
        for value in member.constants or ((True, False) if "boolean" in member.types else ())
        if value is not None
    ]
    if not values:
        return None
    start = typed_so_far.casefold()
    found = [value for value in dict.fromkeys(values) if value.casefold().startswith(start)]
    shown = found[:_MAX_COMPLETIONS]
    return {"values": shown, "total": len(found), "hasMore": len(found) > len(shown)}


def list_entry(name: str, action: Action, revision: str) -> dict[str, Any]:
    """The keys that the entries of prompts, resources and resource templates share."""
    tool = action.as_tool(name)
    keys = ["name", "title", "description", "_meta", *(["icons"] if has_icons(revision) else [])]
    return {key: tool[key] for key in keys if key in tool}


def typed_arguments(input: SchemaNode, texts: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that came as text, each read as its field's type. The pipeline validates them."""
    return {key: _typed(input.fields.get(key), text) for key, text in texts.items()}


def _typed(field: SchemaNode | None, text: Any) -> Any:
    if field is None:
        return text
    if isinstance(text, list):
        items = next((member.items for member in field.alternatives if member.items), None)
        return [_typed(items, each) for each in text]
    return from_text(text, field) if isinstance(text, str) else text


def _arguments(input: SchemaNode) -> list[dict[str, Any]]:
    return [
        {"name": name, "required": name in input.required}
        | {key: field.schema[key] for key in ("title", "description") if key in field.schema}
        for name, field in input.fields.items()
    ]
