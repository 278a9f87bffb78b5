"""The text of an approval question: short enough to read, with nothing hidden in it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from .. import jsontext
from ..contract import Action
from ..schema.node import SchemaNode

MAX_CHARACTERS = 30_000

_MAX_HEADING = 2_000
_SHORTEST_CUT = 16
_LONGEST_KEY = 64
_KEYS_KEPT = 400


def question_text(
    server: str, name: str, action: Action, arguments: dict[str, Any], question: str | None
) -> str:
    """The action's own `question` or else a plain one, and then every argument."""
    if question is None:
        purpose = action.title or action.description.partition("\n")[0]
        heading = f"Allow {server} to run {name}?\n{one_line(purpose)}"
    else:
        heading = f"{question}\nThis runs {name} on {server}."
    heading += "\n\nArguments:\n"
    ordered = _in_declared_order([SchemaNode(action.input)], arguments)
    for text in _ever_shorter(ordered):
        if len(heading) + len(text) < MAX_CHARACTERS:
            break
    return heading + text


def one_line(text: str) -> str:
    """Text that may quote a caller, in a form that cannot pass for the rest of the question."""
    line = jsontext.visible(" ".join(text.splitlines()).strip())
    return _cut_text(line, _MAX_HEADING)


def _in_declared_order(parts: Sequence[SchemaNode], value: Any) -> Any:
    if not parts or not isinstance(value, dict | list):
        return value
    shapes = [shape for part in parts for shape in part.alternatives]
    if isinstance(value, list):
        items = [shape.items for shape in shapes if shape.items]
        return [_in_declared_order(items, item) for item in value]
    declared = [key for shape in shapes for key in shape.fields if key in value]
    return {
        key: _in_declared_order([p for shape in shapes for p in shape.of_key(key)], value[key])
        for key in dict.fromkeys([*declared, *value])
    }


def _ever_shorter(arguments: dict[str, Any]) -> Iterator[str]:
    """The arguments in full, then with long values cut more, with less depth, with fewer keys."""
    yield jsontext.shown(arguments)
    limit = MAX_CHARACTERS
    while (limit := limit // 2) >= _SHORTEST_CUT:
        # An object keeps more than a list, since its keys are usually declared fields.
        yield jsontext.shown(_cut(arguments, limit, max(limit, _KEYS_KEPT), jsontext.MAX_LEVELS))
    for depth in (4, 3, 2):
        yield jsontext.shown(_cut(arguments, _SHORTEST_CUT, _KEYS_KEPT, depth))
    for halvings in range(_KEYS_KEPT.bit_length()):
        yield jsontext.shown(_cut(arguments, _SHORTEST_CUT, _KEYS_KEPT >> halvings, 1))


def _cut(value: Any, limit: int, keys: int, depth: int) -> Any:
    """At most `limit` characters of a value or items of a list, and `keys` keys, to this depth."""
    if not isinstance(value, dict | list):
        text = str(value)
        return value if (shorter := _cut_text(text, limit)) == text else shorter
    if isinstance(value, list):
        items = [_cut(item, limit, keys, depth - 1) for item in value[: limit if depth else 0]]
        more = len(value) - len(items)
        return [*items, f"… {more:,} more items"] if more else items
    fields = {
        _cut_text(key, _LONGEST_KEY): _cut(item, limit, keys, depth - 1)
        for key, item in islice(value.items(), keys if depth else 0)
    }
    more = len(value) - len(fields)
    return fields | {"…": f"… {more:,} more items"} if more else fields


def _cut_text(text: str, limit: int) -> str:
    shorter = f"{text[:limit]}… {len(text) - limit:,} more characters"
    return shorter if len(shorter) < len(text) else text
