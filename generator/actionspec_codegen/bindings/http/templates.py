"""Nodes as templates: text or JSON in which each placeholder is checked."""

import re
from collections import Counter
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import FRAMING_HEADERS, names_the_answer
from actionspec.spelling import nearest

from ...diagnostics import Place
from ...reading.placeholders import check_name, placeholders_in
from ...reading.scope import Scope
from ...reading.yaml.nodes import Entry, Map, Node, Scalar, Seq
from . import language


class TemplateReader:
    """Reads the templates of one request or answer, and counts the input fields that they use."""

    def __init__(self, scope: Scope, *, answer: bool = False) -> None:
        self.scope = scope
        self.reader = scope.reader
        self.fields = scope.fields
        self.answer = answer
        """Whether `body` and `headers` mean the answer, and a caller will read the values."""
        self.used: Counter[str] = Counter()

    def placeholder(
        self, name: str, place: Place, *, whole: bool = False, absent_ok: bool = False
    ) -> None:
        if self.answer and names_the_answer(name):
            return
        use = check_name(
            name, place, self.scope, whole=whole, readable=self.answer, absent_ok=absent_ok
        )
        if use is None:
            self.count_nearest(name)
        elif use.source == "field":
            self.used[use.key] += 1

    def text(self, node: Node, *, absent_ok: bool = False) -> str:
        if self.is_unquoted_placeholder(node):
            return ""
        if not isinstance(node, Scalar) or (node.plain and not node.text):
            self.reader.expected(node, "text")
            return ""
        whole = placeholders.sole_placeholder(node.text) is not None
        for name, place in placeholders_in(node):
            self.placeholder(name, place, whole=whole, absent_ok=absent_ok)
        return node.text

    def json(self, node: Node) -> Any:
        if isinstance(node, Seq):
            return [self.json(item) for item in node.items]
        if isinstance(node, Map):
            if self.is_unquoted_placeholder(node):
                return ""
            return {name: self.json(entry.value) for name, entry in node.entries.items()}
        value = self.reader.json(node)
        return self.text(node) if isinstance(value, str) else value

    def own_names(self, node: Seq) -> dict[str, str]:
        """A list of input fields, as the map that sends each under its own name."""
        sent = {}
        for name, place in self.reader.names(node).items():
            sent[name] = f"{{{name}}}"
            fields = self.fields
            if fields is None or (
                name in fields and placeholders.sole_placeholder(sent[name]) == name
            ):
                self.used[name] += 1
            else:
                otherwise = 'list input fields, or write a map, as in `{name: "{field}"}`'
                fix = self.reader.suggest(name, fields, otherwise)
                message = f"the input has no field `{name}`"
                self.reader.report(place, "unknown-placeholder", message, fix)
                self.count_nearest(name)
        return sent

    def count_nearest(self, mistyped: str) -> None:
        """Count the field that a wrong name was meant for, so that one mistake is one message."""
        if meant := nearest(mistyped, self.fields or ()):
            self.used[meant] += 1

    def is_unquoted_placeholder(self, node: Node) -> bool:
        """Whether this is `{repo}` without quotes, which the YAML loader reports and empties."""
        if not isinstance(node, Map) or node.entries:
            return False
        file, line, column, _ = node.place
        written = placeholders.PLACEHOLDER.match(file.lines[line - 1], column - 1)
        if name := written and (written[1] or "").strip():
            self.used[name] += 1
        return bool(name)

    def check_names(self, place_kind: str, places: dict[str, Place]) -> None:
        """Report the names that a header or a cookie cannot have."""
        if place_kind not in ("headers", "cookies"):
            return
        seen: dict[str, Place] = {}
        for name, place in places.items():
            key = name.lower() if place_kind == "headers" else name
            if not re.fullmatch(language.TOKEN, name):
                fix = "use ASCII letters, digits and `-`, with no spaces"
                self.reader.report(place, "bad-name", f"HTTP does not allow the name `{name}`", fix)
            elif place_kind == "headers" and key in FRAMING_HEADERS:
                message = f"the runtime sets the header `{name}`"
                self.reader.report(place, "reserved-name", message, "remove it")
            elif seen.setdefault(key, place) is not place:
                message = f"the header `{name}` is given twice"
                self.reader.report(place, "duplicate-name", message, "keep one", seen[key])

    def check_header_text(self, text: Any, place: Place) -> None:
        if isinstance(text, str) and re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text.strip()):
            message = "a header cannot hold a line break or another control character"
            self.reader.report(place, "wrong-value", message, "write it on one line")


def key_places(entries: dict[str, Entry]) -> dict[str, Place]:
    return {name: entry.key.place for name, entry in entries.items()}
