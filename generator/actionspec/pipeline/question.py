"""The text of an approval question: short enough to read, with nothing hidden in it."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import jsontext
from ..context import Caller
from ..contract import Action
from ..schema.node import SchemaNode

MAX_CHARACTERS = 30_000

_MAX_HEADING = 2_000
_MAX_ON_ONE_LINE = 300


class Question(NamedTuple):
    """What a person is asked, wherever they are asked it."""

    heading: str
    detail: str
    arguments: dict[str, Any]
    """With secrets masked, in their declared order, and cut to fit."""

    @property
    def text(self) -> str:
        lines = f"{self.heading}\n{self.detail}\nArguments:"
        # Claude Code folds all but the first three lines of a form's message out of sight.
        if len(line := json.dumps(self.arguments, ensure_ascii=False)) <= _MAX_ON_ONE_LINE:
            return f"{lines} {jsontext.visible(line)}"
        return f"{lines}\n{jsontext.shown(self.arguments)}"


def write_question(
    server: str, name: str, action: Action, arguments: dict[str, Any], own: str | None
) -> Question:
    """The action's `own` question or else a plain one, with these masked arguments."""
    if own is None:
        purpose = action.title or action.description.partition("\n")[0]
        heading, detail = f"Allow {server} to run {name}?", one_line(purpose)
    else:
        heading, detail = own, f"This runs {name} on {server}."
    ordered = _in_declared_order([SchemaNode(action.input)], arguments)
    room = MAX_CHARACTERS - len(f"{heading}\n{detail}\nArguments:\n")
    return Question(heading, detail, json.loads(jsontext.shortened(ordered, room, jsontext.shown)))


def display_name(caller: Caller) -> str:
    """A caller as people know them, since an issuer's id may be a random string."""
    names = (caller.claims.get(claim) for claim in ("name", "email", "preferred_username"))
    name = next((name for name in names if isinstance(name, str) and name), caller.id)
    id = jsontext.cut(caller.id)
    return one_line(id if name == caller.id else f"{jsontext.cut(name)} ({id})")


def one_line(text: str) -> str:
    """Text that may quote a caller, in a form that cannot pass for the rest of the question."""
    line = jsontext.visible(" ".join(text.splitlines()).strip())
    return jsontext.truncate_text(line, _MAX_HEADING)


def _in_declared_order(nodes: Sequence[SchemaNode], value: Any) -> Any:
    if not nodes or not isinstance(value, dict | list):
        return value
    shapes = [shape for node in nodes for shape in node.alternatives]
    if isinstance(value, list):
        items = [shape.items for shape in shapes if shape.items]
        return [_in_declared_order(items, item) for item in value]
    declared = [key for shape in shapes for key in shape.fields if key in value]
    return {
        key: _in_declared_order([p for shape in shapes for p in shape.of_key(key)], value[key])
        for key in dict.fromkeys([*declared, *value])
    }
