"""The text of an approval question: short enough to read, with nothing hidden in it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..contract import Action
from ..schema.part import Part
from ..text import jsontext

MAX_CHARACTERS = 30_000

_MAX_HEADING = 2_000
_SHORTEST_CUT = 16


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
    ordered = _in_declared_order([Part(action.input)], arguments)
    for text in _ever_shorter(ordered):
        if len(heading) + len(text) < MAX_CHARACTERS:
            break
    return heading + text


def one_line(text: str) -> str:
    """Text that may quote a caller, in a form that cannot pass for the rest of the question."""
    line = jsontext.visible(" ".join(text.splitlines()).strip())
    return _cut_text(line, _MAX_HEADING)


def _in_declared_order(parts: Sequence[Part], value: Any) -> Any:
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
    """The arguments in full, then with each long value cut more, and last with less depth."""
    yield jsontext.shown(arguments)
    limit = MAX_CHARACTERS
    while (limit := limit // 2) >= _SHORTEST_CUT:
        yield jsontext.shown(_cut(arguments, limit, jsontext.MAX_LEVELS))
    for depth in (4, 3, 2, 1):
        yield jsontext.shown(_cut(arguments, _SHORTEST_CUT, depth))


def _cut(value: Any, limit: int, depth: int) -> Any:
    """At most `limit` characters of each string and items of each list, to this depth."""
    if isinstance(value, str):
        return _cut_text(value, limit)
    if not isinstance(value, dict | list):
        return value
    # An object keeps more, since its keys are usually declared fields.
    kept = 0 if depth == 0 else limit if isinstance(value, list) else max(limit, 200)
    note = f"… {len(value) - kept:,} more items" if len(value) > kept else None
    if isinstance(value, list):
        items = [_cut(item, limit, depth - 1) for item in value[:kept]]
        return [*items, note] if note else items
    fields = {
        _cut_text(key, 64): _cut(item, limit, depth - 1)
        for key, item in islice(value.items(), kept)
    }
    return fields | {"…": note} if note else fields


def _cut_text(text: str, limit: int) -> str:
    shorter = f"{text[:limit]}… {len(text) - limit:,} more characters"
    return shorter if len(shorter) < len(text) else text
