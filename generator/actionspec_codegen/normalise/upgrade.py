"""A schema of any draft, however flawed, as a valid 2020-12 document."""

import json
import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from actionspec.jsontext import cut
from actionspec.schema.references import References
from actionspec.schema.validate import validator
from actionspec.schema.walk import (
    DISCRIMINATOR,
    HOLD_LIST,
    HOLD_MAP,
    HOLD_ONE,
    Schema,
    Subschema,
    pointer_to,
    resolve,
)

from .. import names
from ..graph import self_defined
from ..spec.drafts import draft_of, respell, respell_id
from ..spec.keywords import (
    ADDRESSING,
    CONSTRAINED_TYPES,
    DEFS,
    DYNAMIC_ANCHORS,
    DYNAMIC_REFERENCES,
    Steps,
    meant_format,
)
from ..spec.language import CONSTRAINTS
from .document import NOTHING, Document, Note
from .simplify import types_of

ONE = HOLD_ONE - {"contentSchema"}
LIST = HOLD_LIST
MAP = HOLD_MAP - {"$defs", "definitions"}
"""The keywords whose subschemas judge a value: one subschema, a list of them, or a map."""
_KNOWN = {*CONSTRAINTS, "type", "enum", "required", "dependentRequired", DISCRIMINATOR}
_KNOWN |= {"minProperties", "maxProperties", "minContains", "maxContains"}
_KNOWN |= {"title", "description", "default", "examples", "deprecated"}
_KNOWN |= {*ONE, *LIST, *MAP}
_HOMES = ("$defs", "definitions", "schemas")
_ADDRESSING = ADDRESSING | DYNAMIC_ANCHORS
_REFERENCES = ("$ref", *DYNAMIC_REFERENCES)
_DATA = {"enum", "const", "default", "examples", "example"}


def upgrade(schema: Schema, root_name: str, note: Note, harmless: Note | None = None) -> Document:
    """Returns a schema of any draft, however flawed, as a valid document. It may edit `schema`.

    `root_name` names the root if it refers to itself. `harmless`, if given, gets the notes on
    keywords that checked nothing, in place of `note`.
    """
    upgrader = _Upgrader(schema, root_name, note, harmless or note)
    root = upgrader.schema(schema, ())
    for name, target, path in upgrader.waiting:
        upgrader.defs[name] = upgrader.content(target, path)
    defs = upgrader.defs
    for name in self_defined(defs, DEFS):
        note(("$defs", name), "is defined as itself, so it accepts any value")
        defs[name] = {}
    return Document(root, defs)


class _Upgrader:
    def __init__(self, root: Schema, root_name: str, note: Note, harmless: Note) -> None:
        self.root, self.root_name, self.note, self.harmless = root, root_name, note, harmless
        self.draft = draft_of(root)
        self.references = References(root)
        self.defs: dict[str, Schema] = {}
        self.waiting: list[tuple[str, Schema, Steps]] = []
        # These three are keyed by the id of a mapping in `root`.
        self.names: dict[int, str] = {}
        self.paths: dict[int, Steps] = {}
        self.targets = {id(holder): self.find(holder) for holder in list(self.index(root, ()))}
        self.referred_to = set(map(id, self.targets.values()))

    def index(self, value: Any, path: Steps) -> Iterator[Schema]:
        """Records the path of each mapping, and yields those that hold a reference."""
        if isinstance(value, list):
            for number, item in enumerate(value):
                yield from self.index(item, (*path, number))
        if not isinstance(value, dict):
            return
        self.paths[id(value)] = path
        respell_id(value, self.draft)
        if _reference(value) is not None:
            yield value
        holds_names = bool(path) and path[-1] in (*MAP, *_HOMES, "dependencies")
        for key, item in value.items():
            if holds_names or key not in _DATA:
                yield from self.index(item, (*path, key))

    def find(self, holder: Schema) -> Subschema | None:
        reference = _reference(holder) or ""
        try:
            pointer = self.references.locate(reference, pointer_to(self.paths[id(holder)]))
        except (AttributeError, TypeError, ValueError):
            # The resolver met a keyword of the wrong shape, which gets a note of its own.
            return None
        # Generators that give a part an `$id` often still mean the root by `#`.
        return resolve(self.root, pointer or reference)

    def schema(self, value: Any, path: Steps) -> Schema:
        """Returns a subschema, or a reference to it if it is to become a named type."""
        if isinstance(value, bool):
            return {} if value else NOTHING
        if not isinstance(value, dict):
            self.note(path, "is not a schema, so it accepts any value")
            return {}
        path = self.paths.get(id(value), path)
        nests = value.keys() & {*ONE, *LIST, *MAP, "enum"} or _reference(value) is not None
        declared = len(path) > 1 and path[-2] in _HOMES
        if id(value) not in self.referred_to or not (nests or declared):
            return self.content(value, path)
        if id(value) not in self.names:
            name = self.names[id(value)] = names.unused(self.name(path, declared), self.defs)
            self.defs[name] = {}
            self.waiting.append((name, value, path))
        return {"$ref": DEFS + self.names[id(value)]}

    def name(self, path: Steps, declared: bool) -> str:
        steps = [s for s in path if isinstance(s, str) and s not in {*ONE, *LIST, *MAP}]
        word = str(path[-1]) if declared else steps[-1] if steps else self.root_name
        suffix = "Item" if not declared and path[-1:] == ("items",) else ""
        return as_type_name(word + suffix)

    def content(self, written: Schema, path: Steps) -> Schema:
        """Returns a schema's valid keywords, with what it refers to as a member of `allOf`."""
        reference = _reference(written)
        schema: Schema = {}
        for key, value in respell(written, self.draft, lambda text: self.note(path, text)).items():
            here = (*path, key)
            if key in ONE and isinstance(value, dict | bool):
                schema[key] = self.schema(value, here)
            elif key in LIST and isinstance(value, list) and value:
                schema[key] = [self.schema(v, (*here, n)) for n, v in enumerate(value)]
            elif key in MAP and isinstance(value, dict):
                schema[key] = {k: self.schema(v, (*here, k)) for k, v in value.items()}
            elif key in _ADDRESSING or (key in _REFERENCES and value == reference):
                continue
            elif self.is_kept(key, value, path):
                schema[key] = value
        self.note_irrelevant(schema, path)
        self.drop_broken_patterns(schema, path)
        if reference is None:
            return schema
        if (target := self.targets.get(id(written))) is None:
            self.note(path, f"dropped `$ref`: {reference} is not in this schema")
            return schema
        return schema | {"allOf": [self.schema(target, path), *schema.get("allOf", [])]}

    def is_kept(self, key: str, value: Any, path: Steps) -> bool:
        """Whether a keyword without subschemas can stay. If not, a note says why."""
        if key not in _KNOWN:
            reason = "a spec has no place for it, and it checks nothing"
            self.harmless(path, f"dropped `{key}`: {reason}")
        elif not _is_valid(key, value):
            reason = (
                "it does not compile" if key == "pattern" else "its value is not valid JSON Schema"
            )
            self.note(path, f"dropped `{key}`: {reason}: {cut(json.dumps(value))}")
        elif key == "format" and (meant := meant_format(value)):
            reason = f"`{value}` checks nothing; write `{meant}` if that is meant"
            self.harmless(path, f"dropped `{key}`: {reason}")
        else:
            return True
        return False

    def note_irrelevant(self, schema: Schema, path: Steps) -> None:
        """Notes what `type` rules out. Simplifying drops it, and it is likely a mistake."""
        kinds = types_of(schema)
        for key in schema:
            if key in CONSTRAINED_TYPES and not set(kinds) & set(CONSTRAINED_TYPES[key]):
                self.harmless(path, f"dropped `{key}`: it says nothing about {' or '.join(kinds)}")
        if "enum" in schema:
            for value in filterfalse(validator({"type": kinds}).is_valid, schema["enum"]):
                self.note(path, f"dropped {cut(json.dumps(value))} from `enum`: `type` refuses it")

    def drop_broken_patterns(self, schema: Schema, path: Steps) -> None:
        patterns = schema.get("patternProperties", {})
        if broken := [pattern for pattern in patterns if not _is_valid("pattern", pattern)]:
            self.note(path, f"the pattern {broken[0]!r} does not compile, so any key is accepted")
            schema["additionalProperties"] = {}
            for pattern in broken:
                del patterns[pattern]


def as_type_name(text: str) -> str:
    """Returns a name that suits both a type and its class, so that distinct ones never collide."""
    return names.class_name(re.sub(r"[^A-Za-z0-9_]+", " ", text)[:100]).rstrip("_")


def _reference(schema: Schema) -> str | None:
    return next((schema[key] for key in _REFERENCES if isinstance(schema.get(key), str)), None)


def _is_valid(key: str, value: Any) -> bool:
    if key in ("title", "description"):
        return isinstance(value, str)
    try:
        json.dumps(value, allow_nan=False)
        validator({key: value})
    except ValueError:
        return False
    return True
