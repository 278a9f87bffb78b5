"""A schema of any draft, however flawed, as a valid 2020-12 document."""

import json
import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from actionspec.jsontext import cut
from actionspec.schema.references import References
from actionspec.schema.validate import validator
from actionspec.schema.walk import DISCRIMINATOR, Schema, Subschema, pointer_to, resolve

from .. import names
from ..graph import self_defined
from ..keywords import (
    ADDRESSING,
    CONSTRAINED_TYPES,
    DEFS,
    DYNAMIC_ANCHORS,
    DYNAMIC_REFERENCES,
    Steps,
    nearest_format,
)
from .document import NOTHING, Document, Note, types_of
from .drafts import draft_of, modernise, modernise_id
from .walker import APPLICATORS, MAP, Walker

_KNOWN = {*CONSTRAINED_TYPES, "type", "enum", "required", "dependentRequired", DISCRIMINATOR}
_KNOWN |= {"minProperties", "maxProperties", "minContains", "maxContains"}
_KNOWN |= {"title", "description", "default", "examples", "deprecated"}
_KNOWN |= APPLICATORS
_CONTAINERS = ("$defs", "definitions", "schemas")
_ADDRESSING = ADDRESSING | DYNAMIC_ANCHORS
_REFERENCES = ("$ref", *DYNAMIC_REFERENCES)
_DATA = {"enum", "const", "default", "examples", "example"}


def upgrade(schema: Schema, root_name: str, note: Note, harmless: Note | None = None) -> Document:
    """Returns a schema of any draft, however flawed, as a valid document. It may edit `schema`.

    `root_name` names the root if it refers to itself. `harmless`, if given, gets the notes on
    keywords that checked nothing, in place of `note`.
    """
    upgrader = _Upgrader(schema, root_name, note, harmless or note)
    root, defs = upgrader.read(schema, ()), upgrader.defs
    for name in self_defined(defs, DEFS):
        note(("$defs", name), "is defined as itself, so it accepts any value")
        defs[name] = {}
    return Document(root, defs)


class _Upgrader(Walker[Steps]):
    """Repairs or drops each flaw, with a note. A location is the path from the root."""

    def __init__(self, root: Schema, root_name: str, note: Note, harmless: Note) -> None:
        super().__init__()
        self.root, self.root_name, self.note, self.harmless = root, root_name, note, harmless
        self.draft = draft_of(root)
        self.references = References(root)
        # These are keyed by the id of a mapping in `root`.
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
        modernise_id(value, self.draft)
        if _reference(value) is not None:
            yield value
        holds_names = bool(path) and path[-1] in (*MAP, *_CONTAINERS, "dependencies")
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

    def schema(self, written: Any, at: Steps) -> Schema:
        """Returns a subschema, or a reference to it if it is to become a named type."""
        if isinstance(written, bool):
            return {} if written else NOTHING
        if not isinstance(written, dict):
            self.note(at, "is not a schema, so it accepts any value")
            return {}
        at = self.paths.get(id(written), at)
        nests = written.keys() & {*APPLICATORS, "enum"} or _reference(written) is not None
        declared = len(at) > 1 and at[-2] in _CONTAINERS
        if id(written) not in self.referred_to or not (nests or declared):
            return self.definition(written, at)
        return {"$ref": self.define(id(written), lambda: self.name(at, declared), written, at)}

    def inside(self, at: Steps, steps: Steps) -> Steps:
        return at + steps

    def name(self, path: Steps, declared: bool) -> str:
        steps = [s for s in path if isinstance(s, str) and s not in APPLICATORS]
        word = str(path[-1]) if declared else steps[-1] if steps else self.root_name
        suffix = "Item" if not declared and path[-1:] == ("items",) else ""
        return as_type_name(word + suffix)

    def definition(self, written: Schema, at: Steps) -> Schema:
        """Returns a schema's valid keywords, with what it refers to as a member of `allOf`."""
        reference = _reference(written)
        modern = modernise(written, self.draft, lambda text: self.note(at, text))
        followed = {key for key in _REFERENCES if modern.get(key) == reference}
        own = {k: v for k, v in modern.items() if k not in _ADDRESSING and k not in followed}
        schema = self.keywords(own, at)
        self.note_irrelevant(schema, at)
        self.drop_broken_patterns(schema, at)
        if reference is None:
            return schema
        if (target := self.targets.get(id(written))) is None:
            self.note(at, f"dropped `$ref`: {reference} is not in this schema")
            return schema
        return schema | {"allOf": [self.schema(target, at), *schema.get("allOf", [])]}

    def keeps(self, key: str, value: Any, at: Steps) -> bool:
        """Whether the keyword is known and valid. If not, a note says why."""
        if key not in _KNOWN:
            reason = "a spec has no place for it, and it checks nothing"
            self.harmless(at, f"dropped `{key}`: {reason}")
        elif not _is_valid(key, value):
            reason = (
                "it does not compile" if key == "pattern" else "its value is not valid JSON Schema"
            )
            self.note(at, f"dropped `{key}`: {reason}: {cut(json.dumps(value))}")
        elif key == "format" and (meant := nearest_format(value)):
            reason = f"`{value}` checks nothing; write `{meant}` if that is meant"
            self.harmless(at, f"dropped `{key}`: {reason}")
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
    return names.class_name(re.sub(r"[^A-Za-z0-9_]+", " ", names.romanised(text))[:100]).rstrip("_")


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
