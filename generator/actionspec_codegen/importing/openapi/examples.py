"""Drops each check that a description's own examples fail, since the API evidently takes them."""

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
_STAND_INS = ("", "string")
"""What generators write where the author gave no example."""


def trust_examples(document: Document, note: Note) -> None:
    """Edits a simplified document. A type is never dropped: examples often lack their quotes."""
    roots = [((), document.root), *((("$defs", n), s) for n, s in document.defs.items())]
    for start, root in roots:
        for path, schema in list(descendants(root, start)):
            for example in schema.get("examples", ()):
                _admit(example, schema, path, document, note)


def _admit(value: Any, schema: Schema, path: Steps, document: Document, note: Note) -> None:
    while "$ref" in schema:
        path, schema = ("$defs", def_name(schema)), document.defs[def_name(schema)]
    if value is None or value in _STAND_INS or not _may_hold(schema, value):
        return
    if members := schema.get("anyOf") or schema.get("oneOf"):
        holding = [member for member in members if _may_hold(document.target(member), value)]
        if len(holding) == 1:
            _admit(value, holding[0], path, document, note)
    for key in [key for key in _CHECKS if key in schema]:
        if not validator({key: schema[key]}).is_valid(value):
            stated = schema.pop(key)
            note(path, f"dropped `{key}: {cut(as_prose(stated))}`, which its own example fails")
            if key == "enum":
                known = f"Such as {', '.join(map(as_prose, stated))}."
                schema["description"] = sentences(schema.get("description", ""), known)
                kinds = sorted({json_type(each) for each in stated})
                schema |= {"type": kinds[0]} if len(kinds) == 1 else {}
    if isinstance(value, dict):
        for name, field in schema.get("properties", {}).items():
            _admit(value.get(name), field, (*path, name), document, note)
    elif isinstance(value, list) and "items" in schema:
        for item in value:
            _admit(item, schema["items"], (*path, "items"), document, note)


def _may_hold(schema: Schema, value: Any) -> bool:
    stated = {"type": list(map(json_type, schema["enum"]))} if "enum" in schema else schema
    return bool(shared_types({"type": json_type(value)}, stated))
