"""YAML bytes to positioned nodes, within the limits on a spec file."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ...diagnostics import Diagnostic, Place, SourceFile, SpecError, start_of
from .nodes import Entry, Map, Node, Scalar, Seq

MAX_BYTES = 8 * 2**20
MAX_LEVELS = 100
MAX_NODES = 1_000_000
MAX_CHARACTERS = 64 * 2**20

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_TAGS = {None, "!"} | {f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq", "merge")}
_TEXT_TAG = "tag:yaml.org,2002:str"
_NODE_LIMIT = f"{MAX_NODES:,} nodes, with aliases expanded"
_SPACES = "use plain spaces, not tabs or non-breaking spaces"
_QUOTE = "put the text in quotes if it holds `: `, or starts with one of { [ * & ! % @ `"


def load(path: str, data: bytes, problems: list[Diagnostic]) -> Node | None:
    """The file's document, or None if it has none. Raises SpecError if it cannot be read."""
    if len(data) > MAX_BYTES:
        raise _over_limit(start_of(path), "8 MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding)
        file = _source(path, error.object.decode(error.encoding, "replace"))
        message = f"this is not valid {error.encoding.upper()}"
        raise _fatal(_after(file, before), "encoding", message, "save the file as UTF-8") from None
    file = _source(path, text)
    try:
        return _Composer(file, iter(yaml.CSafeLoader(text).get_event, None), problems).document()
    except yaml.reader.ReaderError as error:
        place = _after(file, text.encode()[: error.position].decode(errors="ignore"))
        raise _fatal(place, "syntax", "a control character", "delete it") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, error) from None


class _Extent(NamedTuple):
    nodes: int
    characters: int
    levels: int


class _Composer:
    """Builds nodes from PyYAML's events, and counts what aliases would expand to."""

    def __init__(self, file: SourceFile, events: Iterator[Any], problems: list[Diagnostic]) -> None:
        self.file = file
        self.events = events
        self.problems = problems
        self.anchors: dict[str, tuple[Node, _Extent]] = {}
        self.nodes = self.characters = self.deepest = 0

    def document(self) -> Node | None:
        found: list[Node] = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 0)
                if not (isinstance(node, Scalar) and not node.text):
                    found.append(node)
            if len(found) > 1:
                fix = "remove the `---`, or move what follows it to a file of its own"
                raise _fatal(found[1].place, "syntax", "a second YAML document", fix)
        return found[0] if found else None

    def node(self, event: Any, level: int) -> Node:
        start, end = event.start_mark, event.end_mark
        width = end.column - start.column if end.line == start.line else 1
        place = Place(self.file, start.line + 1, start.column + 1, width)
        if type(event) is yaml.AliasEvent:
            return self.alias(event.anchor or "", place, level)
        if event.tag not in _TAGS:
            message = "specs take no YAML tags"
            self.problems.append(Diagnostic(place, "syntax", message, f"remove it, or {_QUOTE}"))
        if type(event) is yaml.ScalarEvent:
            return self.scalar(event, place)
        if event.anchor is None:
            return self.collection(event, place, level)
        nodes, characters, deepest = self.nodes, self.characters, self.deepest
        self.deepest = level
        node = self.collection(event, place, level)
        extent = _Extent(self.nodes - nodes, self.characters - characters, self.deepest - level)
        self.anchors[event.anchor] = node, extent
        self.deepest = max(deepest, self.deepest)
        return node

    def scalar(self, event: Any, place: Place) -> Scalar:
        text = event.value
        node = Scalar(place, text, not event.style and event.tag != _TEXT_TAG)
        self.nodes += 1
        self.characters += len(text)
        if self.nodes > MAX_NODES:
            raise _over_limit(place, _NODE_LIMIT)
        if event.anchor is not None:
            self.anchors[event.anchor] = node, _Extent(1, len(text), 0)
        return node

    def collection(self, event: Any, place: Place, level: int) -> Node:
        level += 1
        self.count(place, 1, 0, level)
        events, node = self.events, self.node
        if type(event) is yaml.SequenceStartEvent:
            items = []
            while type(item := next(events)) is not yaml.SequenceEndEvent:
                items.append(node(item, level))
            return Seq(place, items)
        mapping = Map(place, {}, bool(event.flow_style))
        own: dict[str, Scalar] = {}
        while type(key := next(events)) is not yaml.MappingEndEvent:
            self.add(mapping, own, node(key, level), node(next(events), level))
        return mapping

    def alias(self, name: str, place: Place, level: int) -> Node:
        if name not in self.anchors:
            message = f"no complete anchor `&{name}` stands above this alias in this file"
            raise _fatal(place, "syntax", message, "define it first; for recursion, name a type")
        node, extent = self.anchors[name]
        self.count(place, extent.nodes, extent.characters, level + extent.levels)
        return node

    def count(self, place: Place, nodes: int, characters: int, level: int) -> None:
        self.nodes += nodes
        self.characters += characters
        self.deepest = max(self.deepest, level)
        if level > MAX_LEVELS:
            limit = f"{MAX_LEVELS} levels"
        elif self.nodes > MAX_NODES:
            limit = _NODE_LIMIT
        elif self.characters > MAX_CHARACTERS:
            limit = "64 MiB of text, with aliases expanded"
        else:
            return
        raise _over_limit(place, limit)

    def add(self, mapping: Map, own: dict[str, Scalar], key: Node, value: Node) -> None:
        if not isinstance(key, Scalar):
            self.problems.append(Diagnostic(key.place, "syntax", "a key must be text", _QUOTE))
        elif key.plain and key.text != key.text.strip():
            message = "YAML reads this odd space as part of the key"
            self.problems.append(Diagnostic(key.place, "syntax", message, _SPACES))
        elif mapping.flow and type(value) is Scalar and not value.text and _lacks_colon(key, value):
            cause = "inside {...} a comma ends a value" if own else "a brace starts a mapping"
            message = f"`{key.text}` is read as a key, because {cause}"
            self.problems.append(Diagnostic(key.place, "unquoted-text", message, "quote the text"))
        elif key.plain and key.text == "<<":
            for source in value.items if isinstance(value, Seq) else [value]:
                if isinstance(source, Map):
                    for name, entry in source.entries.items():
                        mapping.entries.setdefault(name, entry)
                else:
                    fix = "give it an alias of a mapping"
                    self.problems.append(Diagnostic(key.place, "syntax", "cannot merge this", fix))
        elif first := own.get(key.text):
            message, fix = f"`{key.text}` is given twice", "keep one, or rename one"
            self.problems.append(Diagnostic(key.place, "duplicate-key", message, fix, first.place))
        else:
            own[key.text] = key
            mapping.entries[key.text] = Entry(key, value)


def _lacks_colon(key: Scalar, empty: Scalar) -> bool:
    return empty.plain and not key.place.following().lstrip().startswith(":")


def _source(path: str, text: str) -> SourceFile:
    return SourceFile(path, _LINE_BREAK.split(text))


def _after(file: SourceFile, text: str) -> Place:
    lines = _LINE_BREAK.split(text)
    return Place(file, len(lines), len(lines[-1]) + 1)


def _fatal(place: Place, code: str, message: str, fix: str) -> SpecError:
    return SpecError([Diagnostic(place, code, message, fix)])


def _over_limit(place: Place, limit: str) -> SpecError:
    fix = "name shared and nested parts under `types`, or split the file into a folder"
    return _fatal(place, "limit", f"a spec file may hold {limit}", fix)


def _syntax_error(file: SourceFile, error: yaml.MarkedYAMLError) -> SpecError:
    mark = error.problem_mark
    if error.context_mark and (
        "simple key" in str(error.context) or "end of" in str(error.problem)
    ):
        mark = error.context_mark
    assert mark is not None
    place = Place(file, mark.line + 1, mark.column + 1)
    if not any(map(str.strip, file.lines[mark.line :])):
        place = _after(file, "\n".join(file.lines).rstrip())
    if "nesting depth" in str(error.problem):
        # libyaml looks ahead, and meets its own limit before any event shows ours.
        return _over_limit(place, f"{MAX_LEVELS} levels")
    above = file.lines[place.line - 2] if place.line > 1 else ""
    if odd := re.match(r"[ -]*[^\s:#]+:(?=[^\S \t])", above):
        # That line was read as text, and only the next one shows that it was not.
        place = Place(file, place.line - 1, odd.end() + 1)
    line = file.lines[place.line - 1]
    if re.search(r"^ *[^\S ]|:[^\S \t]", line):
        fix = _SPACES
    elif line.startswith("```"):
        fix = "remove the Markdown fence"
    elif line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        fix = "resolve the merge conflict"
    elif re.search(r"\w\[\]", line):
        fix = "write a list of strings as `list<string>`"
    elif "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
        fix = "use single quotes around text that holds a backslash"
    else:
        fix = f"check the indentation and the brackets, and {_QUOTE}"
    message = " ".join(filter(None, [error.problem, error.context]))
    if error.context_mark and error.context_mark.line + 1 < place.line:
        message += f" that starts on line {error.context_mark.line + 1}"
    return _fatal(place, "syntax", message, fix)
