"""A `schema:` as part of a larger schema, where its own references would point elsewhere."""

import hashlib
import json
import re
from collections.abc import MutableMapping

from actionspec.schema.walk import (
    DISCRIMINATOR,
    Schema,
    Subschema,
    as_object,
    assertions,
    descendants,
    map_children,
    resolve,
)

from ..keywords import ADDRESSING
from ..names import unused
from .publish import TYPE_REF


def embed(written: Schema, owner: str, types: MutableMapping[str, Schema]) -> Schema:
    """Moves each part that `written` refers to into `types`, and points its references there."""
    if not _only_pointers(written):
        # Under an id of its own, it stays a document in which anchors and URIs mean what they did.
        digest = hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]
        own_type = {"type": written["type"]} if "type" in written else {}
        return own_type | {"allOf": [{"$id": f"urn:actionspec:{digest}"} | written]}

    names: dict[str, str] = {}
    waiting: list[str] = []

    def name_of(reference: str) -> str:
        if reference not in names:
            last = re.sub(r"[^A-Za-z0-9_]", "", reference.rpartition("/")[2]) or "root"
            name = unused(re.sub(r"[^A-Za-z0-9_]", "_", owner) + "." + last, types)
            names[reference], types[name] = name, {}
            waiting.append(reference)
        return names[reference]

    def rewrite(schema: Subschema) -> Subschema:
        if not isinstance(schema, dict):
            return schema
        kept = map_children({k: v for k, v in schema.items() if k not in ADDRESSING}, rewrite)
        if "anyOf" in kept:
            # Beside `anyOf` this would pass for a `by`, which nothing has checked.
            kept.pop(DISCRIMINATOR, None)
        if "$ref" not in kept:
            return kept
        reference = {"$ref": TYPE_REF + name_of(kept.pop("$ref"))}
        if assertions(kept):
            return kept | {"allOf": [*kept.get("allOf", []), reference]}
        return kept | reference

    embedded = as_object(rewrite(written))
    for reference in waiting:
        target = resolve(written, reference)
        assert target is not None
        types[names[reference]] = as_object(rewrite(target))
    return embedded


def _only_pointers(written: Schema) -> bool:
    inside = {id(schema) for _, schema in descendants(written)}
    for path, schema in descendants(written):
        if "$dynamicRef" in schema or (path and "$id" in schema):
            return False
        if "$ref" in schema:
            target = resolve(written, schema["$ref"])
            if not isinstance(target, bool) and id(target) not in inside:
                return False
    return True
