"""A `schema:` that refers to files, as one JSON Schema 2020-12 that stands alone.

The validator's own `bundle` would embed each file whole and in its own draft, which hosts refuse.
This takes only the parts that are reached, and puts each under `$defs`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.schema.references import References
from actionspec.schema.validate import validator
from actionspec.schema.walk import (
    HOLD_ONE,
    Schema,
    Subschema,
    as_object,
    assertions,
    descendants,
    map_children,
    pointer_to,
)

from ..keywords import ADDRESSING, DEFS, DYNAMIC_ANCHORS, DYNAMIC_REFERENCES, Steps, annotations
from .document import Document
from .drafts import modernise
from .schema_files import BadReference, SchemaFiles, SourceDocument, Target
from .walker import LIST, MAP, Walker

_DOCUMENT_KEYWORDS = {*ADDRESSING, *DYNAMIC_ANCHORS, "$vocabulary"}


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
    root = as_object(bundler.read(written, Target(own, "#", written)))
    bundler.check_dynamic()
    bundled, inlined = _inline_root(dict(root), bundler.defs)
    validator(bundled)
    for path in _drop_bad_defaults(bundled):
        if path[:1] == ("$defs",):
            source, path = bundler.sources[f"{DEFS}{path[1]}"], path[2:]
        else:
            # The root has each keyword from the first schema, along its references, that has it.
            keyword = path[0] if path else "default"
            holders = [r for r in inlined if keyword in as_object(bundler.defs[r[len(DEFS) :]])]
            source = spec.as_posix() if keyword in root else bundler.sources[holders[0]]
        place = f" at `{'/'.join(map(str, path))}`" if path else ""
        files.warnings.append(
            f"{source}: the default{place} breaks its own schema, and is left out"
        )
    return bundled


class _Malformed(ValueError):
    """A value that stands where a schema should is not one."""


class _Bundler(Walker[Target]):
    """Refuses any flaw. A location is the resource in which a schema's references start."""

    hold_one = HOLD_ONE

    def __init__(self, files: SchemaFiles) -> None:
        super().__init__()
        self.files = files
        self.sources: dict[str, str] = {}
        """By its `$ref`, the file and pointer that each definition came from."""
        self.dynamic_anchors: dict[int, str] = {}
        self.dynamic_references: dict[str, SourceDocument] = {}

    def definition(self, written: Any, at: Target) -> Subschema:
        """A part of a file in 2020-12, once it has been found to be a schema."""
        try:
            converted = self.schema(written, at)
            validator(_without_references(converted))
        except (ValueError, RecursionError) as error:
            steps = "/".join(map(str, getattr(error, "instance_path", ())))
            reason = str(error).partition("\n")[0][:200]
            message = f"{at} is not a JSON Schema{f' at `{steps}`' if steps else ''}: {reason}"
            raise BadReference("bad-schema", message, "correct that file") from None
        return converted

    def schema(self, written: Any, at: Target) -> Subschema:
        document = at.document
        if isinstance(written, bool):
            return written
        if not isinstance(written, dict):
            raise _Malformed(f"{written!r:.60} stands where a schema should")
        if written.keys() & {"openapi", "swagger"} and written is document.root:
            raise _Malformed("it describes an API; add `#/components/schemas/NAME` to the `$ref`")
        at = at._replace(pointer=document.resources.get(id(written), at.pointer))
        if anchor := written.get("$dynamicAnchor", written.get("$recursiveAnchor")):
            self.dynamic_anchors[id(written)] = "" if anchor is True else str(anchor)
        modern = modernise(written, document.draft, lambda note: None)
        schema = {key: value for key, value in modern.items() if key not in _DOCUMENT_KEYWORDS}
        if not isinstance(schema.get("examples", []), list):
            schema["examples"] = [schema["examples"]]
        schema = self.keywords(schema, at)
        if isinstance(schema.get("$ref"), str):
            schema["$ref"] = self.reference(schema["$ref"], at)
        for key in DYNAMIC_REFERENCES:
            if isinstance(schema.get(key), str):
                self.dynamic_references[schema[key].partition("#")[2]] = document
                static = {"$ref": self.reference(schema.pop(key), at)}
                schema["allOf"] = [*schema.get("allOf", ()), static]
        nullable = written.get("nullable", written.get("x-nullable")) is True
        return _or_null(schema) if nullable and document.has_nullable else schema

    def keeps(self, key: str, value: Any, at: Target) -> bool:
        if key in HOLD_ONE:
            raise _Malformed(f"{value!r:.60} stands where a schema should")
        if key in MAP or (key in LIST and value != []):
            raise _Malformed(f"`{key}` must be a {'list' if key in LIST else 'mapping'}")
        return True

    def inside(self, at: Target, steps: Steps) -> Target:
        return at

    def reference(self, reference: str, at: Target) -> str:
        target = self.files.follow(reference, at.document, at.pointer)
        path, last = target.document.path, target.pointer.rpartition("/")[2]
        word = path.name.partition(".")[0] if last == "#" else last
        name = re.sub(r"\W+", "_", word, flags=re.ASCII)
        defined = self.define((path, target.pointer), lambda: name, target.schema, target)
        self.sources[defined] = str(target)
        return defined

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


def _inline_root(root: Schema, definitions: dict[str, Any]) -> tuple[Schema, list[str]]:
    """The root with the definitions that it needs, and the references that it has replaced.

    If it only names one definition, it becomes that one.
    """
    named: list[str] = []
    while assertions(root).keys() == {"$ref"} and root["$ref"] not in named:
        named.append(reference := root.pop("$ref"))
        root = as_object(definitions[reference.removeprefix(DEFS)]) | root
    return Document(root, definitions).standalone(root), named


def _drop_bad_defaults(bundled: Schema) -> Iterator[Steps]:
    """JSON Schema lets a default break its own schema, but here it would reach a handler.

    Yields the path of each. Its value is for no message, since it may hold a secret.
    """
    whole = SchemaNode(bundled)
    for path, inner in list(descendants(bundled)):
        if "default" in inner and not whole.at(*path).accepts(inner["default"]):
            del inner["default"]
            yield path
