"""Puts the fields that a binding adds, such as `cursor`, into an action's schemas."""

from collections.abc import Callable, Mapping, MutableMapping

from actionspec.schema.merge import narrow
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import MEDIA, Schema, Subschema, union_members

from ..keywords import def_name
from .publish import type_name

Fields = Mapping[str, Schema]


def undeclared(fields: Fields, published: Schema) -> Fields:
    """Those of the fields whose names the schema does not use itself."""
    members = SchemaNode(published).alternatives
    taken = {name for member in members for name in member.schema.get("properties", ())}
    return {name: field for name, field in fields.items() if name not in taken}


def can_be_optional(published: Schema) -> bool:
    """Whether it is one object with required fields. A union needs them as its tags."""
    return "required" in published and not SchemaNode(published).in_place


def all_optional(schema: Schema, types: Mapping[str, Schema], copied: set[str]) -> Schema:
    """The object with no required field. A named type is copied, since others still need theirs."""
    while type_name(schema):
        schema = _copy(schema, types, copied)
    return {key: value for key, value in schema.items() if key != "required"}


def add_to_published(schema: Schema, fields: Fields) -> Schema:
    definitions = dict(schema.get("$defs", {}))
    extended = _add_in_place(schema, fields, definitions, def_name)
    return extended | ({"$defs": definitions} if definitions else {})


def add_to_success(schema: Schema, fields: Fields, types: MutableMapping[str, Schema]) -> Schema:
    """A named type takes the fields itself, so that the client still returns its class."""
    return _add_in_place(schema, fields, types, type_name)


def add_to_input(
    schema: Schema, fields: Fields, types: Mapping[str, Schema], copied: set[str]
) -> Schema:
    """A named type is copied, since other actions may take it. Its name goes into `copied`."""

    def copy(holder: Schema) -> Schema:
        return _add(_copy(holder, types, copied), fields, copy) if type_name(holder) else holder

    return _add(schema, fields, copy)


def _copy(holder: Schema, types: Mapping[str, Schema], copied: set[str]) -> Schema:
    copied.add(name := str(type_name(holder)))
    return narrow(types[name], {key: value for key, value in holder.items() if key != "$ref"})


def _add_in_place(
    schema: Schema,
    fields: Fields,
    targets: MutableMapping[str, Schema],
    name_of: Callable[[Schema], str | None],
) -> Schema:
    seen: set[str] = set()

    def follow(holder: Schema) -> Schema:
        name = name_of(holder)
        if name is not None and name not in seen and isinstance(targets.get(name), dict):
            seen.add(name)
            targets[name] = _add(targets[name], fields, follow)
        return holder

    return _add(schema, fields, follow)


def _add(schema: Schema, fields: Fields, follow: Callable[[Schema], Schema]) -> Schema:
    """Every subschema that validates the same object gets the fields, since any may be closed."""

    def inner(child: Subschema) -> Subschema:
        return _add(child, fields, follow) if isinstance(child, dict) else child

    if MEDIA in schema:
        return schema
    if "$ref" in schema:
        return follow(schema)
    extended = dict(schema)
    for keyword in schema.keys() & {"allOf", "anyOf", "oneOf"}:
        extended[keyword] = list(map(inner, schema[keyword]))
    if "items" in schema:
        extended["items"] = inner(schema["items"])
    if "dependentSchemas" in schema:
        extended["dependentSchemas"] = {k: inner(v) for k, v in schema["dependentSchemas"].items()}
    is_object = "object" in schema.get("type", ()) and not union_members(schema)
    if is_object or "properties" in schema:
        own = schema.get("properties", {})
        extended["properties"] = own | {k: v for k, v in fields.items() if k not in own}
    return extended
