"""A YAML document with positions. A scalar keeps its text, so its reader decides what it is."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ...diagnostics import Place


@dataclass(slots=True, eq=False)
class Scalar:
    """A YAML scalar, as the text that was typed."""

    place: Place
    text: str
    plain: bool
    """Written without quotes, so it may stand for a number, a boolean or null."""

    def part(self, start: int, width: int) -> Place:
        """The place of a part of its text; the whole's, if escapes or line breaks shift it."""
        quotes = 0 if self.plain else 1
        if self.place.width != len(self.text) + 2 * quotes:
            return self.place
        return self.place._replace(column=self.place.column + quotes + start, width=width)


@dataclass(slots=True, eq=False)
class Seq:
    """A YAML list."""

    place: Place
    items: "list[Node]"


class Entry(NamedTuple):
    """A key of a YAML mapping, with its value."""

    key: Scalar
    value: "Node"


@dataclass(slots=True, eq=False)
class Map:
    """A YAML mapping, with `<<` merged in. `flow` says that it is written in braces."""

    place: Place
    entries: dict[str, Entry]
    flow: bool = False


Node: TypeAlias = Scalar | Seq | Map


def entries_at(node: Node | None, *keys: str) -> dict[str, Entry]:
    """The entries of the mapping that these keys lead to. There are none if it is not there."""
    entries = node.entries if isinstance(node, Map) else {}
    if not keys:
        return entries
    return entries_at(entries[keys[0]].value, *keys[1:]) if keys[0] in entries else {}
