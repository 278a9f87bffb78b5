"""A schema of any draft, however flawed, as a valid 2020-12 document."""

import json
import re
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any
from urllib.parse import unquote

from actionspec.schema.validate import validator
from actionspec.schema.walk import DISCRIMINATOR, HOLD_LIST, HOLD_MAP, HOLD_ONE, Schema, resolve
from actionspec.text.jsontext import cut

from .. import names
from ..graph import self_defined
from ..spec.definitions import CONSTRAINS, meant_format
from ..spec.drafts import UNSTATED, draft_of, respell
from ..spec.language import CONSTRAINTS
from .document import DEFS, NOTHING, Document, Note, Path
from .simplify import types_of

ONE = HOLD_ONE - {"contentSchema"}
LIST = HOLD_LIST
MAP = HOLD_MAP - {"$defs", "definitions"}
"""The keywords whose subschemas judge a value: one subschema, a list of them, or a map."""
_PLAIN = {*CONSTRAINTS, "type", "enum", "required", "dependentRequired", DISCRIMINATOR}
_PLAIN |= {"minProperties", "maxProperties", "minContains", "maxContains"}
_PLAIN |= {"title", "description", "default", "examples", "deprecated"}
_HOMES = ("$defs", "definitions", "schemas")
_SPENT = {"$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", *_HOMES[:2]}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DATA = {"enum", "const", "default", "examples", "example"}


def upgrade(schema: Schema, root_name: str, note: Note) -> Document:
    """`root_name` is what to call the root if it refers to itself."""
    upgrader = _Upgrader(schema, root_name, note)
    root = upgrader.schema(schema, ())
    for name, target, path in upgrader.waiting:
        upgrader.defs[name] = upgrader.content(target, path)
    defs = upgrader.defs
    for name in self_defined(defs, DEFS):
        note(("$defs", name), "is defined as itself, so it accepts any value")
        defs[name] = {}
    return Document(root, defs)


class _Upgrader:
    def __init__(self, root: Schema, root_name: str, note: Note) -> None:
        self.root, self.root_name, self.note = root, root_name, note
        self.draft = draft_of(root)
        self.defs: dict[str, Schema] = {}
        self.waiting: list[tuple[str, Schema, Path]] = []
        self.names: dict[int, str] = {}
        self.paths: dict[int, Path] = {}
        self.resources: dict[int, Schema] = {}
        """By the id of each mapping, the schema in which its `#` references start."""
        self.addresses: dict[str, Schema] = {}
        self.anchors: dict[tuple[int, str], Schema] = {}
        referring = list(self.index(root, (), root))
        self.targets = {id(self.find(mapping)) for mapping in referring}

    def index(self, value: Any, path: Path, resource: Schema) -> Iterator[Schema]:
        """Record what a reference could name, and give each mapping that holds one."""
        if isinstance(value, list):
            for number, item in enumerate(value):
                yield from self.index(item, (*path, number), resource)
        if not isinstance(value, dict):
            return
        own = value.get("id" if self.draft <= 4 else "$id")
        if self.draft == UNSTATED and isinstance(urn := value.get("id"), str) and urn[:4] == "urn:":
            # Jackson names its schemas so, and states no draft.
            own = own or urn
        address, _, anchor = (own if isinstance(own, str) else "").partition("#")
        if address:
            resource = self.addresses.setdefault(address, value)
        for name in (anchor, value.get("$anchor"), value.get("$dynamicAnchor")):
            if name and isinstance(name, str):
                self.anchors[id(resource), name] = value
        self.paths[id(value)], self.resources[id(value)] = path, resource
        if _reference(value) is not None:
            yield value
        of_names = bool(path) and path[-1] in (*MAP, *_HOMES, "dependencies")
        for key, item in value.items():
            if of_names or key not in _DATA:
                yield from self.index(item, (*path, key), resource)

    def find(self, schema: Schema) -> Schema | bool | None:
        address, _, fragment = (_reference(schema) or "").partition("#")
        start = self.resources.get(id(schema), self.root)
        if address:
            near = (s for a, s in self.addresses.items() if a.endswith("/" + address.lstrip("/")))
            if (other := self.addresses.get(address) or next(near, None)) is None:
                return None
            start = other
        if fragment and not unquote(fragment).startswith("/"):
            return self.anchors.get((id(start), fragment))
        found = resolve(start, f"#{fragment}")
        return resolve(self.root, f"#{fragment}") if found is None and not address else found

    def schema(self, value: Any, path: Path) -> Schema:
        if isinstance(value, bool):
            return {} if value else NOTHING
        if not isinstance(value, dict):
            self.note(path, "is not a schema, so it accepts any value")
            return {}
        path = self.paths.get(id(value), path)
        nests = value.keys() & {*ONE, *LIST, *MAP, "enum"} or _reference(value) is not None
        declared = len(path) > 1 and path[-2] in _HOMES
        if id(value) not in self.targets or not (nests or declared):
            return self.content(value, path)
        if id(value) not in self.names:
            name = self.names[id(value)] = names.unused(self.name(path, declared), self.defs)
            self.defs[name] = {}
            self.waiting.append((name, value, path))
        return {"$ref": DEFS + self.names[id(value)]}

    def name(self, path: Path, declared: bool) -> str:
        steps = [s for s in path if isinstance(s, str) and s not in {*ONE, *LIST, *MAP}]
        word = str(path[-1]) if declared else steps[-1] if steps else self.root_name
        suffix = "Item" if not declared and path[-1:] == ("items",) else ""
        return type_name(word + suffix)

    def note_idle(self, schema: Schema, path: Path) -> None:
        """Simplifying drops these, and each is likely a mistake that its author should hear of."""
        kinds = types_of(schema)
        for key in schema:
            if key in CONSTRAINS and not set(kinds) & set(CONSTRAINS[key]):
                self.note(path, f"dropped `{key}`: it says nothing about {' or '.join(kinds)}")
        if "enum" in schema:
            for value in filterfalse(validator({"type": kinds}).is_valid, schema["enum"]):
                self.note(path, f"dropped {cut(json.dumps(value))} from `enum`: `type` refuses it")

    def content(self, written: Schema, path: Path) -> Schema:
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
            elif key not in _SPENT and not (key in _REFERENCES and value == reference):
                if reason := _flaw(key, value):
                    self.note(path, f"dropped `{key}`: {reason}")
                else:
                    schema[key] = value
        self.note_idle(schema, path)
        if broken := [p for p in schema.get("patternProperties", ()) if _flaw("pattern", p)]:
            self.note(path, f"the pattern {broken[0]!r} does not compile, so any key is accepted")
            schema["additionalProperties"] = {}
            for pattern in broken:
                del schema["patternProperties"][pattern]
        if reference is None:
            return schema
        if (target := self.find(written)) is None:
            self.note(path, f"dropped `$ref`: {reference} is not in this schema")
            return schema
        return schema | {"allOf": [self.schema(target, path), *schema.get("allOf", [])]}


def type_name(text: str) -> str:
    """A name for a type that is also its class's, so that two such names never collide."""
    return names.class_name(re.sub(r"[^A-Za-z0-9_]+", " ", text)[:100]).rstrip("_")


def _reference(schema: Schema) -> str | None:
    return next((schema[key] for key in _REFERENCES if isinstance(schema.get(key), str)), None)


def _flaw(key: str, value: Any) -> str | None:
    """Why a keyword that holds no subschema cannot be kept."""
    if key not in {*_PLAIN, *ONE, *LIST, *MAP}:
        return "a spec has no place for it, and it checks nothing"
    try:
        json.dumps(value, allow_nan=False)
        validator({key: value})
    except ValueError:
        flaw = "it does not compile" if key == "pattern" else "its value is not valid JSON Schema"
        return f"{flaw}: {cut(json.dumps(value))}"
    if key == "format" and (meant := meant_format(value)):
        return f"`{value}` checks nothing; write `{meant}` if that is meant"
    return None
