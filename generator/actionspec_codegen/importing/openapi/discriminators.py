"""What OpenAPI's `discriminator` means for a request, said in JSON Schema."""

import re
from collections.abc import Iterator
from typing import Any

from actionspec.schema.walk import DISCRIMINATOR, Schema

from ...sources.descriptions import Description
from ...sources.errors import SourceError


def discriminated(schema: Schema, written: Schema, api: Description) -> Schema:
    """Returns `schema`, the translation of `written`, with each member tied to its tags."""
    hint = written["discriminator"]
    key = next((key for key in ("oneOf", "anyOf") if isinstance(written.get(key), list)), None)
    if key is None:
        # This is a base class, and a request may hold the fields of any of its subclasses.
        return {"additionalProperties": {}} | schema
    by = hint.get("propertyName") if isinstance(hint, dict) else None
    if not isinstance(by, str) or key not in schema:
        return schema
    try:
        tags = [_tags(member, by, api.mapping(hint.get("mapping")), api) for member in written[key]]
    except SourceError:
        return schema
    members = [
        {"allOf": [member, {"properties": {by: {"enum": own}}, "required": [by]}]}
        if own
        else member
        for member, own in zip(schema[key], tags, strict=True)
    ]
    return schema | {key: members, DISCRIMINATOR: by}


def _tags(member: Any, by: str, mapping: dict[str, Any], api: Description) -> list[str]:
    """Returns the values of `by` that choose a member, or none if the member says it all itself."""
    if not isinstance(member, dict) or not isinstance(reference := member.get("$ref"), str):
        return []
    target, own_name = api.lookup(reference), reference.rpartition("/")[2]
    mapped = [
        tag
        for tag, to in mapping.items()
        if to == own_name or (re.search("[#/.]", str(to)) and api.lookup(str(to)) is target)
    ]
    parts = list(_within(target, ("allOf",), api))
    declared = [own[by] for part in parts if by in (own := api.mapping(part.get("properties")))]
    fields = [each for d in declared for each in _within(d, ("allOf", "anyOf", "oneOf"), api)]
    if any(field.get("type") in ("integer", "number", "boolean") for field in fields):
        return []
    stated = [field["const"] for field in fields if "const" in field]
    stated += [value for field in fields for value in api.items(field.get("enum"))]
    is_required = any(by in api.items(part.get("required")) for part in parts)
    if stated and is_required and all(value in mapped for value in stated):
        return []
    return mapped or ([own_name] if declared and (not stated or own_name in stated) else [])


def _within(schema: Any, keywords: tuple[str, ...], api: Description) -> Iterator[Schema]:
    """Yields a schema as written, and its members under these keywords at any depth."""
    waiting, seen = [schema], set()
    for each in waiting:
        if id(each) not in seen:
            seen.add(id(each))
            yield (keys := api.mapping(each))
            waiting += [member for keyword in keywords for member in api.items(keys.get(keyword))]
