"""Type expressions, such as `list<Issue> | null`."""

import re
from collections.abc import Collection
from typing import NoReturn

from actionspec.schema import decimals
from actionspec.schema.samples.notation import FORMAT_TYPES
from actionspec.schema.walk import MEDIA, Schema

from ..diagnostics import Place
from ..reading.yaml.load import MAX_LEVELS
from ..reading.yaml.nodes import Scalar
from ..reading.yaml.read import Reader
from .publish import TYPE_REF

REPORTED = "x-broken"
"""Marks the stand-in for a faulty type, so that later checks do not report it again."""


def _media(kind: str) -> Schema:
    return {
        "type": "object",
        MEDIA: kind,
        "properties": {
            "data": {"type": "string", "contentEncoding": "base64"},
            "mimeType": {"type": "string", "pattern": f"^{kind}/"},
        },
        "required": ["data", "mimeType"],
        "additionalProperties": False,
    }


BUILT_IN: dict[str, Schema] = {
    **{name: {"type": name} for name in ("string", "integer", "number", "boolean", "null")},
    "any": {},
    "object": {"type": "object"},
    **{name: {"type": "string", "format": format} for format, name in FORMAT_TYPES.items()},
    "decimal": decimals.schema_of({}),
    "image": _media("image"),
    "audio": _media("audio"),
    "text": {"type": "string", MEDIA: "text"},
    "file": {
        "type": "object",
        MEDIA: "file",
        "properties": {
            "data": {"type": "string", "contentEncoding": "base64"},
            "mimeType": {"type": "string"},
            "name": {"type": "string"},
            "uri": {"type": "string", "format": "uri"},
        },
        "additionalProperties": False,
        "anyOf": [{"required": ["data"]}, {"required": ["uri"]}],
    },
}
RESERVED = {*BUILT_IN, "list", "map"} - {"text", "file", "decimal"}
"""The names that no declared type may have. One with another built-in name hides that type."""

_HINTS = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "numeric": "decimal",
    "bool": "boolean",
    "none": "null",
    "dict": "object",
    "url": "uri",
    "path": "string",
    "array": "list<string>",
    "timestamp": "datetime",
}
_TOKEN = re.compile(r"\w[\w-]*|\[\]|\S")


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def map_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values} if values else {"type": "object"}


def union_of(members: list[Schema]) -> Schema:
    flat = [m for member in members for m in (member["anyOf"] if _bare(member) else [member])]
    distinct = list({repr(member): member for member in flat}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _bare(schema: Schema) -> bool:
    return schema.keys() == {"anyOf"}


def parse(node: Scalar, types: Collection[str], reader: Reader, field: str = "name") -> Schema:
    if node.text in RESERVED and node.text in BUILT_IN:
        return dict(BUILT_IN[node.text])
    parser = _Parser(node, types, reader, field)
    try:
        schema = parser.union(1)
        parser.expect("")
    except _Reported:
        return {REPORTED: True}
    return schema


class _Reported(Exception):
    pass


class _Parser:
    def __init__(self, node: Scalar, types: Collection[str], reader: Reader, field: str) -> None:
        self.node, self.types, self.reader, self.field = node, types, reader, field
        self.tokens = _TOKEN.finditer(node.text)
        self.token, self.start = "", 0
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens, None)
        self.token, self.start = (match[0], match.start()) if match else ("", len(self.node.text))

    def place(self) -> Place:
        return self.node.part(self.start, len(self.token))

    def union(self, level: int) -> Schema:
        members = [self.term(level)]
        while self.token == "|":
            self.advance()
            members.append(self.term(level))
        return union_of(members)

    def term(self, level: int) -> Schema:
        name, place = self.token, self.place()
        if not re.match(r"\w", name):
            self.fail("a type")
        self.advance()
        if name in ("list", "map"):
            if level >= MAX_LEVELS:
                message = f"a type may have {MAX_LEVELS} levels"
                self.reader.report(place, "limit", message, "nest less deeply")
                raise _Reported
            self.expect("<")
            inner = self.union(level + 1)
            self.expect(">")
            return list_of(inner) if name == "list" else map_of(inner)
        if name in BUILT_IN and (name in RESERVED or name not in self.types):
            return dict(BUILT_IN[name])
        if name in self.types:
            return {"$ref": TYPE_REF + name}
        if self.token in ("[", "<", "[]"):
            self.fail("the end of the type")
        known = [*self.types, *BUILT_IN]
        fix = self.reader.suggest(name, known, "define it under `types`")
        if habit := _HINTS.get(name.lower()):
            fix = f"did you mean `{habit}`?"
        self.reader.report(place, "unknown-type", f"no type is named `{name}`", fix)
        return {REPORTED: True}

    def expect(self, token: str) -> None:
        if self.token != token:
            self.fail(f"`{token}`" if token else "the end of the type")
        self.advance()

    def fail(self, wanted: str) -> NoReturn:
        text = self.node.text
        if self.token == "[]":
            fix = "write `" + re.sub(r"(\w+)\[\]", r"list<\1>", text, count=1) + "`"
        elif self.token == "[" and text.startswith("list["):
            ours = re.sub(r"\w+", lambda word: _HINTS.get(word[0], word[0]), text)
            fix = f"write `{ours.replace('[', '<').replace(']', '>')}`"
        elif self.token == "?":
            bare = text.replace("?", "").strip()
            fix = f"write `{self.field}?: {bare}` for an optional field, `{bare} | null` for null"
        elif self.token == ",":
            fix = "a map's keys are always strings: write `map<T>`"
        else:
            fix = "types look like `string`, `Issue`, `list<string>`, `map<integer>`, `A | B`"
        self.reader.report(self.place(), "type-syntax", f"expected {wanted} here", fix)
        raise _Reported from None
