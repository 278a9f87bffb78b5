"""What OpenAPI's `discriminator` means in JSON Schema."""

import re
from collections import defaultdict
from typing import Any

from actionspec.schema.walk import DISCRIMINATOR, Schema, pointer_to

from ...sources.descriptions import Description
from ...sources.errors import SourceError


def discriminated(schema: Schema, written: Schema, api: Description) -> Schema:
    """Returns `schema`, the translation of `written`, with each member tied to its tags."""
    hint = written["discriminator"]
    key = next((key for key in ("oneOf", "anyOf") if isinstance(written.get(key), list)), None)
    by = hint.get("propertyName") if isinstance(hint, dict) else None
    # With `defaultMapping`, the tag may be absent or hold any value.
    if not isinstance(by, str) or key is None or key not in schema or "defaultMapping" in hint:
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
    parts = list(api.members(target, "allOf"))
    declared = [own[by] for part in parts if by in (own := api.mapping(part.get("properties")))]
    fields = [each for d in declared for each in api.members(d, "allOf", "anyOf", "oneOf")]
    if any(field.get("type") in ("integer", "number", "boolean") for field in fields):
        return []
    stated = [field["const"] for field in fields if "const" in field]
    stated += [value for field in fields for value in api.items(field.get("enum"))]
    is_required = any(by in api.items(part.get("required")) for part in parts)
    if stated and is_required and all(value in mapped for value in stated):
        return []
    return mapped or ([own_name] if declared and (not stated or own_name in stated) else [])


def subtypes(api: Description) -> dict[int, list[str]]:
    """Returns references to the subtypes of each base with a discriminator, by the base's id."""
    home = ("definitions",) if api.version == "2.0" else ("components", "schemas")
    components = api.root
    for step in home:
        components = api.shape(components.get(step))
    references = [pointer_to((*home, name)) for name in components]
    for component in map(api.shape, components.values()):
        if isinstance(hint := component.get("discriminator"), dict):
            mapped = map(str, api.shape(hint.get("mapping")).values())
            references += [to for to in mapped if to not in components and to[:1] != "#"]
    found: defaultdict[int, list[str]] = defaultdict(list)
    for reference in references:
        _, *bases = api.members({"$ref": reference}, "allOf")
        for base in bases:
            if any(map(is_base, api.members(base, "allOf"))):
                found[id(base)].append(reference)
    return found


def discriminator_of(base: Schema, api: Description) -> dict[str, Any]:
    """Returns the discriminator that a base has or inherits, as OpenAPI 3 writes it."""
    hint = next(filter(is_base, api.members(base, "allOf")))["discriminator"]
    return hint if isinstance(hint, dict) else {"propertyName": hint}


def is_base(schema: Schema) -> bool:
    """Whether a value of this type may be of any type that inherits from it."""
    return bool(schema.get("discriminator")) and not schema.keys() & {"oneOf", "anyOf"}
