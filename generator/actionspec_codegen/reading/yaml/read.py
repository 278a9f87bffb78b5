"""Nodes as the values that the spec wants. A wrong one is reported, and reading goes on."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from actionspec.spelling import nearest

from ...diagnostics import Diagnostic, Place
from ...foreign.data import plain_value
from .nodes import Entry, Map, Node, Scalar, Seq

T = TypeVar("T")

FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_MAX_SUGGESTIONS = 200


def scalar_value(node: Scalar) -> Any:
    """What YAML 1.2's core schema makes of a scalar."""
    return plain_value(node.text) if node.plain else node.text


def as_int(number: float) -> int | float:
    """`5.0` as `5`, which JSON Schema holds equal, so that both give the same bytes."""
    return int(number) if abs(number) < 2**53 and number == int(number) else number


class Reader:
    """Reads nodes as text, flags, numbers and so on, and adds each wrong one to `problems`."""

    def __init__(self, problems: list[Diagnostic]) -> None:
        self.problems = problems

    def report(
        self, place: Place, code: str, message: str, fix: str, other: Place | None = None
    ) -> None:
        self.problems.append(Diagnostic(place, code, message, fix, other))

    def suggest(self, word: str, known: Iterable[str], otherwise: str) -> str:
        # Each guess reads every known name, which would make a file of mistakes quadratic.
        guess = nearest(word, known) if len(self.problems) < _MAX_SUGGESTIONS else None
        return f"did you mean `{guess}`?" if guess else otherwise

    def expected(self, node: Node, wanted: str) -> None:
        if isinstance(node, Scalar) and not node.text.strip():
            self.report(node.place, "empty-value", "the value is empty", f"give {wanted}")
        else:
            braces = wanted == "text" and not isinstance(node, Scalar)
            fix = "quote text that starts with a bracket" if braces else f"give {wanted}"
            self.report(node.place, "wrong-value", f"this is not {wanted}", fix)

    def text(self, node: Node) -> str | None:
        if isinstance(node, Scalar) and node.text.strip() and scalar_value(node) is not None:
            return node.text
        self.expected(node, "text")
        return None

    def prose(self, node: Node) -> str | None:
        """Text for people, in which `issue #12` is more likely meant than a comment."""
        place = node.place
        bare = node.text if isinstance(node, Scalar) and node.plain else ""
        if bare and place.width == len(bare) and (cut := re.match(r" (#\w+)", place.following())):
            message = f"YAML reads the rest of the line, from `{cut[1]}`, as a comment"
            fix = "quote the whole text; or if it is a comment, put a space after the `#`"
            self.report(place, "unquoted-text", message, fix)
        return self.trimmed(node)

    def trimmed(self, node: Node) -> str | None:
        """Text without the final line break that a `|` or `>` block adds."""
        text = self.text(node)
        return text and text.strip()

    def flag(self, node: Node) -> bool | None:
        if isinstance(node, Scalar) and node.text.lower() in FLAGS:
            return FLAGS[node.text.lower()]
        self.expected(node, "true or false")
        return None

    def number(
        self, node: Node, wanted: str = "a number", fits: Callable[[float], bool] = math.isfinite
    ) -> int | float | None:
        unquoted = Scalar(node.place, node.text if isinstance(node, Scalar) else "", plain=True)
        value = scalar_value(unquoted)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if is_number and math.isfinite(value) and fits(value):
            return as_int(value)
        self.expected(node, wanted)
        return None

    def choice(self, node: Node, choices: Collection[str], wanted: str = "") -> str | None:
        wanted = wanted or "one of " + ", ".join(choices)
        if not isinstance(node, Scalar) or not node.text.strip():
            self.expected(node, wanted)
        elif node.text in choices:
            return node.text
        else:
            fix = self.suggest(node.text, choices, f"give {wanted}")
            self.report(node.place, "wrong-value", f"`{node.text}` is not {wanted}", fix)
        return None

    def items(self, node: Node) -> list[Node]:
        if isinstance(node, Seq):
            return node.items
        self.expected(node, "a list, as in [a, b]")
        return []

    def names(self, node: Node) -> dict[str, Place]:
        """A list of distinct texts."""
        places: dict[str, Place] = {}
        for item in self.items(node):
            if (name := self.text(item)) is None:
                continue
            if name in places:
                message = f"`{name}` is listed twice"
                self.report(item.place, "duplicate-name", message, "keep one", places[name])
            places.setdefault(name, item.place)
        return places

    def entries(self, node: Node) -> dict[str, Entry]:
        if isinstance(node, Map):
            return node.entries
        self.expected(node, "a mapping")
        return {}

    def section(
        self, node: Node, known: Collection[str], what: str, hints: Mapping[str, str] | None = None
    ) -> "Section":
        """A mapping whose keys the language fixes."""
        section = Section()
        for name, (key, value) in self.entries(node).items():
            if name in known:
                section[name] = value
                continue
            fix = (hints or {}).get(name) or self.suggest(
                name, known, "the keys here are " + ", ".join(known)
            )
            if isinstance(node, Map) and node.flow and " " in name:
                fix = "quote the text: inside {...} a comma ends a value"
            self.report(key.place, "unknown-key", f"{what} has no key `{name}`", fix)
            section.mistyped.add(nearest(name, known))
        return section

    def require(self, node: Node, keys: "Section", needed: Iterable[str], what: str) -> None:
        """Report each of the `needed` keys that the mapping `node`, read as `keys`, lacks."""
        for key in filter(keys.lacks, needed) if isinstance(node, Map) else ():
            self.report(node.place, "missing-key", f"{what} has no `{key}`", f"add `{key}`")

    def json(self, node: Node) -> Any:
        if isinstance(node, Seq):
            return [self.json(item) for item in node.items]
        if isinstance(node, Map):
            return {name: self.json(entry.value) for name, entry in node.entries.items()}
        value = scalar_value(node)
        if node.plain and not node.text:
            self.expected(node, 'a value, `null` or ""')
        elif isinstance(value, float) and not math.isfinite(value):
            fix = "give a finite number, or quote it as text"
            self.report(node.place, "wrong-value", f"JSON cannot hold `{node.text}`", fix)
            return 0
        return value

    def json_object(self, node: Node) -> dict[str, Any]:
        return {name: self.json(entry.value) for name, entry in self.entries(node).items()}


class Section(dict[str, Node]):
    """The known keys of a mapping whose keys the language fixes, each with its value."""

    def __init__(self) -> None:
        self.mistyped: set[str | None] = set()
        """The keys that were reported as misspelt, and so need not be reported as missing too."""

    def read(self, key: str, read: Callable[[Node], T]) -> T | None:
        return read(self[key]) if key in self else None

    def lacks(self, key: str) -> bool:
        return key not in self and key not in self.mistyped
