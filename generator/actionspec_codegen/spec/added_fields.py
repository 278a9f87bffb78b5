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
        if (name := type_name(holder)) is None:
            return holder
        copied.add(name)
        beside = {key: value for key, value in holder.items() if key != "$ref"}
        return _add(narrow(types[name], beside), fields, copy)

    return _add(schema, fields, copy)


def _add_in_place(
    schema: Schema,
    fields: Fields,
    targets: MutableMapping[str, Schema],
    name_of: Callable[[Schema], str | None],
) -> Schema:
    def follow(holder: Schema) -> Schema:
        if (name := name_of(holder)) is not None and isinstance(targets.get(name), dict):
            targets[name] = _add(targets[name], fields, follow)
        return holder

    return _add(schema, fields, follow)


def _add(schema: Schema, fields: Fields, follow: Callable[[Schema], Schema]) -> Schema:
    """Every subschema that judges the same object gets the fields, since any may be closed."""

    def inner(child: Subschema) -> Subschema:
        return _add(child, fields, follow) if isinstance(child, dict) else child

    if MEDIA in schema:
        return schema
    if "$ref" in schema:
        return follow(schema)
    extended = dict(schema)
    for keyword in schema.keys() & {"allOf", "anyOf", "oneOf"}:
        extended[keyword] = list(map(inner, schema[keyword]))
    if "dependentSchemas" in schema:
        extended["dependentSchemas"] = {k: inner(v) for k, v in schema["dependentSchemas"].items()}
    is_object = "object" in schema.get("type", ()) and not union_members(schema)
    if is_object or "properties" in schema:
        own = schema.get("properties", {})
        extended["properties"] = own | {k: v for k, v in fields.items() if k not in own}
    return extended
