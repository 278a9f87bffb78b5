"""A `schema:` that refers to files, as one JSON Schema 2020-12 that stands alone.

The validator's own `bundle` would embed each file whole and in its own draft, which hosts refuse.
This takes only the parts that are reached, and puts each under `$defs`.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.schema.references import References
from actionspec.schema.validate import validator
from actionspec.schema.walk import (
    HOLD_LIST,
    HOLD_MAP,
    Schema,
    Subschema,
    as_object,
    assertions,
    descendants,
    map_children,
    pointer_to,
)

from ..names import unused
from .drafts import respell
from .keywords import ADDRESSING, DEFS, DYNAMIC_ANCHORS, DYNAMIC_REFERENCES, Steps, annotations
from .schema_files import BadReference, SchemaFiles, SourceDocument, Target

_OF_A_DOCUMENT = {*ADDRESSING, *DYNAMIC_ANCHORS, "$vocabulary"}


def outside_reference(written: Schema) -> Steps | None:
    """The path to the first `$ref` that leads out of a schema, if it has one."""
    references = References(written)
    for path, inner in descendants(written):
        reference = inner.get("$ref")
        leaves = isinstance(reference, str) and reference.partition("#")[0]
        if leaves and references.locate(str(reference), pointer_to(path)) is None:
            return (*path, "$ref")
    return None


def bundle(written: Schema, spec: Path, files: SchemaFiles) -> Schema:
    """Returns `written`, a `schema:` in the file `spec`, with all that it needs from other files.

    Raises BadReference, or ValueError if `written` itself is invalid.
    """
    bundler = _Bundler(files)
    try:
        own = SourceDocument(spec, written)
    except TypeError as error:
        raise ValueError(error) from None
    own.draft, own.has_nullable = 2020, False
    root = as_object(bundler.convert(written, own, "#"))
    definitions: dict[str, Subschema] = {}
    for name, target in bundler.waiting:
        definitions[name] = bundler.definition(target)
    bundler.check_dynamic()
    bundled = _unfolded(root, definitions)
    validator(bundled)
    _drop_bad_defaults(bundled)
    return bundled


class _Malformed(ValueError):
    """A value that stands where a schema should is not one."""


class _Bundler:
    def __init__(self, files: SchemaFiles) -> None:
        self.files = files
        self.names: dict[tuple[Path, str], str] = {}
        self.taken: set[str] = set()
        self.waiting: list[tuple[str, Target]] = []
        self.dynamic_anchors: dict[int, str] = {}
        self.dynamic_references: dict[str, SourceDocument] = {}

    def definition(self, target: Target) -> Subschema:
        """A part of a file in 2020-12, once it has been found to be a schema."""
        try:
            converted = self.convert(target.schema, target.document, target.pointer)
            validator(_without_references(converted))
        except (ValueError, RecursionError) as error:
            steps = "/".join(map(str, getattr(error, "instance_path", ())))
            reason = str(error).partition("\n")[0][:200]
            message = f"{target} is not a JSON Schema{f' at `{steps}`' if steps else ''}: {reason}"
            raise BadReference("bad-schema", message, "correct that file") from None
        return converted

    def convert(self, written: Any, document: SourceDocument, holder: str) -> Subschema:
        if isinstance(written, bool):
            return written
        if not isinstance(written, dict):
            raise _Malformed(f"{written!r:.60} stands where a schema should")
        if written.keys() & {"openapi", "swagger"} and written is document.root:
            raise _Malformed("it describes an API; add `#/components/schemas/NAME` to the `$ref`")
        holder = document.resources.get(id(written), holder)
        if anchor := written.get("$dynamicAnchor", written.get("$recursiveAnchor")):
            self.dynamic_anchors[id(written)] = "" if anchor is True else str(anchor)
        respelled = respell(written, document.draft, lambda note: None)
        schema = {key: value for key, value in respelled.items() if key not in _OF_A_DOCUMENT}
        if not isinstance(schema.get("examples", []), list):
            schema["examples"] = [schema["examples"]]
        for key in schema.keys() & (HOLD_LIST | HOLD_MAP):
            if not isinstance(schema[key], list if key in HOLD_LIST else dict):
                raise _Malformed(f"`{key}` must be a {'list' if key in HOLD_LIST else 'mapping'}")
        schema = map_children(schema, lambda child: self.convert(child, document, holder))
        if isinstance(schema.get("$ref"), str):
            schema["$ref"] = self.reference(schema["$ref"], document, holder)
        for key in DYNAMIC_REFERENCES:
            if isinstance(schema.get(key), str):
                self.dynamic_references[schema[key].partition("#")[2]] = document
                static = {"$ref": self.reference(schema.pop(key), document, holder)}
                schema["allOf"] = [*schema.get("allOf", ()), static]
        nullable = written.get("nullable", written.get("x-nullable")) is True
        return _or_null(schema) if nullable and document.has_nullable else schema

    def reference(self, reference: str, document: SourceDocument, holder: str) -> str:
        target = self.files.follow(reference, document, holder)
        key = target.document.path, target.pointer
        if key not in self.names:
            last = target.pointer.rpartition("/")[2]
            word = target.document.path.name.partition(".")[0] if last == "#" else last
            name = self.names[key] = unused(re.sub(r"\W+", "_", word, flags=re.ASCII), self.taken)
            self.taken.add(name)
            self.waiting.append((name, target))
        return DEFS + self.names[key]

    def check_dynamic(self) -> None:
        """A dynamic reference is a plain one as long as only one schema has its anchor."""
        counts = Counter(self.dynamic_anchors.values())
        for anchor, document in self.dynamic_references.items():
            if counts[anchor] > 1:
                message = f"{document.path.as_posix()} has a dynamic reference with several targets"
                raise BadReference("bad-schema", message, "write it as a `$ref`")


def _without_references(schema: Subschema) -> Subschema:
    if not isinstance(schema, dict):
        return schema
    kept = {k: v for k, v in schema.items() if not (k == "$ref" and isinstance(v, str))}
    return map_children(kept, _without_references)


def _or_null(schema: Schema) -> Schema:
    asserted = assertions(schema)
    return {"anyOf": [asserted, {"type": "null"}]} | annotations(schema) if asserted else schema


def _unfolded(root: Schema, definitions: dict[str, Subschema]) -> Schema:
    """The root with the definitions that it needs. If it only names one, it becomes that one."""
    named: set[str] = set()
    while assertions(root).keys() == {"$ref"} and root["$ref"] not in named:
        named.add(reference := root.pop("$ref"))
        root = as_object(definitions[reference.removeprefix(DEFS)]) | root
    needed: dict[str, Subschema] = {}
    waiting: list[Subschema] = [root]
    for schema in waiting:
        for _, inner in descendants(schema):
            name = inner.get("$ref", "").removeprefix(DEFS)
            if name and name not in needed:
                needed[name] = definitions[name]
                waiting.append(needed[name])
    return root | ({"$defs": needed} if needed else {})


def _drop_bad_defaults(bundled: Schema) -> None:
    """JSON Schema lets a default break its own schema, but here it would reach a handler."""
    whole = SchemaNode(bundled)
    for path, inner in list(descendants(bundled)):
        if "default" in inner and not whole.at(*path).accepts(inner["default"]):
            del inner["default"]
