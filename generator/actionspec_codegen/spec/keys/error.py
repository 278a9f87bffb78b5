"""The keys of a declared error."""

from typing import Any

from actionspec.contract import DeclaredError

from ...reading import editor
from ...reading.placeholders import check_placeholders
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node
from .key import Key, Table, prose


def _template(node: Node, scope: Scope) -> str | None:
    check_placeholders(node, scope, readable=True, absent_ok=True)
    return scope.reader.prose(node)


def _suggested_tool(node: Node, scope: Scope) -> str | None:
    reader = scope.reader
    if (name := reader.text(node)) is None:
        return None
    if name not in scope.actions:
        fix = reader.suggest(name, scope.actions, "name an action of this server")
        reader.report(node.place, "unknown-action", f"no action is named `{name}`", fix)
    elif scope.actions[name].values.get("tool") is False:
        message = f"`{name}` is not offered as a tool"
        reader.report(node.place, "unknown-action", message, "name an action that is")
    return name


def _suggested_arguments(node: Node, scope: Scope) -> dict[str, Any]:
    reader = scope.reader
    check_placeholders(node, scope, readable=True, absent_ok=True)
    tool = scope.actions.get(scope.values.get("suggestedTool", ""))
    if isinstance(node, Map) and scope.keys.lacks("suggestedTool"):
        message = "`suggestedArgs` are arguments for `suggestedTool`"
        reader.report(node.place, "missing-key", message, "add `suggestedTool`")
    elif tool and tool.shape and tool.shape.get("additionalProperties") is False:
        reader.section(node, tool.fields or (), f"`{tool.name}`")
    return reader.json_object(node)


def _status(node: Node, scope: Scope) -> float | None:
    return scope.reader.number(node, "a status from 400 to 599", lambda n: n in range(400, 600))


DEFAULT_STATUS = 422

_KEYS = {
    "message": Key(
        editor.text("What the caller reads. `{field}` stands for a field's value."),
        _template,
        line=None,
        if_missing="add what the caller should read",
    ),
    "description": prose("When it is raised."),
    "hint": Key(editor.text("What the caller should do next."), _template, line=None),
    "suggestedTool": Key(editor.text("An action that would help."), _suggested_tool, line=None),
    "suggestedArgs": Key(
        {"type": "object", "description": "Arguments for `suggestedTool`."},
        _suggested_arguments,
        line=None,
    ),
    "status": Key(
        editor.count("Its HTTP status.", 400) | {"maximum": 599, "default": DEFAULT_STATUS},
        _status,
        line=None,
    ),
    "fields": Key(editor.ref("fields", "What the error carries."), read=None, line=None),
}
ERROR = Table("error", DeclaredError, _KEYS, hints={})
