"""Drops each check that a description's own examples fail, since the API evidently takes them."""

from collections.abc import Iterator
from typing import Any

from actionspec.jsontext import cut
from actionspec.schema.merge import BOUNDS
from actionspec.schema.node import json_type
from actionspec.schema.validate import validator
from actionspec.schema.walk import Schema, descendants

from ...foreign.document import Document, Note, shared_types
from ...keywords import Steps, def_name
from .prose import as_prose, sentences

_CHECKS = ("format", "pattern", "multipleOf", *BOUNDS, "enum")
_DUMMY_EXAMPLES = (None, "", "string")
"""What generators write where the author gave no example."""


def trust_examples(document: Document, note: Note) -> None:
    """Edits an upgraded document. A type is never dropped: examples often lack their quotes.

    It comes before `allOf` is merged, since a base's example says nothing of a subtype's checks.
    """
    roots = [((), document.root), *((("$defs", n), s) for n, s in document.defs.items())]
    for start, root in roots:
        for path, schema in list(descendants(root, start)):
            for example in schema.get("examples", ()):
                for value, at, subschema in list(
                    _parts_with_schemas(example, path, schema, document)
                ):
                    _drop_failed_checks(value, at, subschema, note)


def _parts_with_schemas(
    example: Any, path: Steps, schema: Schema, document: Document
) -> Iterator[tuple[Any, Steps, Schema]]:
    """Yields each part of an example with each schema that is sure to be meant for it."""
    waiting, seen = [(example, path, schema)], set()
    for value, at, own in waiting:
        if value in _DUMMY_EXAMPLES or (id(value), id(own)) in seen or not _may_hold(own, value):
            continue
        seen.add((id(value), id(own)))
        yield value, at, own
        if "$ref" in own:
            waiting.append((value, ("$defs", def_name(own)), document.defs[def_name(own)]))
        members = own.get("anyOf") or own.get("oneOf", ())
        holding = [each for each in members if _may_hold(_unwrapped(each, document), value)]
        sure = [*own.get("allOf", ()), *(holding if len(holding) == 1 else ())]
        waiting += [(value, at, member) for member in sure]
        if isinstance(value, dict):
            fields = own.get("properties", {}).items()
            waiting += [(value[name], (*at, name), f) for name, f in fields if name in value]
        elif isinstance(value, list) and "items" in own:
            waiting += [(item, (*at, "items"), own["items"]) for item in value]


def _drop_failed_checks(value: Any, path: Steps, schema: Schema, note: Note) -> None:
    for key in [key for key in _CHECKS if key in schema]:
        if validator({key: schema[key]}).is_valid(value):
            continue
        stated = schema.pop(key)
        note(path, f"dropped `{key}: {cut(as_prose(stated))}`, which its own example fails")
        if key == "enum":
            known = f"Such as {', '.join(map(as_prose, stated))}."
            schema["description"] = sentences(schema.get("description", ""), known)
            schema.setdefault("type", sorted(set(map(json_type, stated))))


def _unwrapped(schema: Schema, document: Document) -> Schema:
    """Upgrading puts each reference into an `allOf`."""
    while "$ref" in schema or (len(schema.get("allOf", ())) == 1 and "type" not in schema):
        schema = document.defs[def_name(schema)] if "$ref" in schema else schema["allOf"][0]
    return schema


def _may_hold(schema: Schema, value: Any) -> bool:
    stated = {"type": list(map(json_type, schema["enum"]))} if "enum" in schema else schema
    return bool(shared_types({"type": json_type(value)}, stated))
