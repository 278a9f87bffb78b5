"""The text of an approval question: short enough to read, with nothing hidden in it."""

import json
from collections.abc import Sequence
from typing import Any

from .. import jsontext
from ..contract import Action
from ..schema.node import SchemaNode

MAX_CHARACTERS = 30_000

_MAX_HEADING = 2_000
_MAX_ON_ONE_LINE = 300


def question_text(
    server: str, name: str, action: Action, arguments: dict[str, Any], question: str | None
) -> str:
    """The action's own `question` or else a plain one, and then every argument."""
    if question is None:
        purpose = action.title or action.description.partition("\n")[0]
        heading = f"Allow {server} to run {name}?\n{one_line(purpose)}"
    else:
        heading = f"{question}\nThis runs {name} on {server}."
    ordered = _in_declared_order([SchemaNode(action.input)], arguments)
    # Claude Code folds all but the first three lines of a form's message out of sight.
    if len(line := json.dumps(ordered, ensure_ascii=False)) <= _MAX_ON_ONE_LINE:
        return f"{heading}\nArguments: {jsontext.visible(line)}"
    heading += "\nArguments:\n"
    return heading + jsontext.shortened(ordered, MAX_CHARACTERS - len(heading), jsontext.shown)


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
