"""The checks of type definitions that need every named type: cycles, unions, defaults."""

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from actionspec.schema.decimals import BOUNDS, DECIMAL, is_decimal
from actionspec.schema.explain import Reporter
from actionspec.schema.node import SchemaNode
from actionspec.schema.validate import validator
from actionspec.schema.walk import SECRET, Schema, Subschema, descendants, resolve, union_members

from ..diagnostics import Place
from ..graph import self_defined
from ..keywords import CONSTRAINED_TYPES
from ..reading.yaml.nodes import Map, Node, Scalar, Seq
from ..reading.yaml.read import FLAGS, Reader
from .definitions import Definition, Definitions
from .expression import REPORTED
from .publish import NO_DEFAULT, TYPE_REF, Publisher, TooLarge, aliased
from .secrets import check_secrets

_CHECKED = {*CONSTRAINED_TYPES, "by", "default", "examples"}
_RANGES = [
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    *(
        (low, high)
        for low in ("minimum", "exclusiveMinimum")
        for high in ("maximum", "exclusiveMaximum")
    ),
]


def check_definitions(definitions: Definitions) -> Publisher:
    """Check every definition and read its `default` and `examples`. Returns their publisher."""
    reader, types = definitions.reader, definitions.types
    for name in self_defined(types, TYPE_REF):
        message = f"`{name}` is defined as itself"
        fix = "a type may mention itself only inside a list, a map or a field"
        reader.report(definitions.places[name], "type-cycle", message, fix)
        types[name] = {REPORTED: True}
    publisher = Publisher(types, definitions.from_files)
    for definition in (each for each in definitions.all if not _CHECKED.isdisjoint(each.keys)):
        # Whatever uses a type that is too large reports it.
        with suppress(TooLarge):
            _check_constraints(definition, publisher, reader)
            _check_discriminator(definition, publisher, reader)
            _read_values(definition, publisher, reader)
    for field in definitions.optional:
        if "default" not in field and any("default" in named for named in aliased(field, types)):
            field[NO_DEFAULT] = True
    publisher = Publisher(types, definitions.from_files)
    for place, examples, schema in _with_values(definitions):
        with suppress(TooLarge):
            _check_values(place, examples, publisher.publish(schema), reader)
    if SECRET in definitions.keywords:
        check_secrets(definitions, publisher)
    return publisher


def _check_constraints(definition: Definition, publisher: Publisher, reader: Reader) -> None:
    keys = definition.keys
    if not (stated := [key for key in CONSTRAINED_TYPES if key in keys]):
        return
    schema = definition.schema
    plain = "type" in schema and not union_members(schema)
    members = [schema] if plain else publisher.alternatives(schema)
    types = {kind for member in members for kind in SchemaNode(member).types or ["any"]}
    limits = [member[DECIMAL] for member in members if is_decimal(member)]
    members += [{name: Decimal(limit) for name, limit in each.items()} for each in limits]
    for key in (key for key in stated if not (limits and key in BOUNDS)):
        if "any" not in types and not types & set(CONSTRAINED_TYPES[key]):
            message = f"`{key}` says nothing about a value of type {' or '.join(sorted(types))}"
            bound = "min" if key.startswith("min") else "max"
            fitting = {"array": f"{bound}Items", "string": f"{bound}Length"}
            fitting |= dict.fromkeys(("integer", "number"), f"{bound}imum")
            meant = next((fitting[kind] for kind in sorted(types) if kind in fitting), None)
            fix = f"did you mean `{meant}`?" if meant and key.startswith(bound) else "remove it"
            reader.report(keys[key].place, "idle-constraint", message, fix)
    for low, high in _RANGES:
        if low in keys or high in keys:
            touching = (low + high).count("exclusive") > 0
            ranges = [(m[low], m[high]) for m in members if low in m and high in m]
            if any(a > b or (touching and a == b) for a, b in ranges):
                place = keys[high if high in keys else low].place
                message = f"no value fits both `{low}` and `{high}`"
                reader.report(place, "empty-range", message, "widen the range")


def _check_discriminator(definition: Definition, publisher: Publisher, reader: Reader) -> None:
    by = definition.keys.get("by")
    if not isinstance(by, Scalar) or not by.text:
        return
    taken: dict[str, Place] = {}
    for place, written in definition.members:
        for member in publisher.alternatives(written):
            field = member.get("properties", {}).get(by.text, {})
            if REPORTED in member or (isinstance(field, dict) and REPORTED in field):
                continue
            tags = publisher.tags(field)
            if not tags or by.text not in member.get("required", []) or "type" not in member:
                message = f"this member has no required enum field `{by.text}` to tell it by"
                fix = f"give it `{by.text}: {{enum: [its_name]}}`, with no `?` and no default"
                reader.report(place, "discriminator", message, fix)
            for tag in map(json.dumps, tags):
                if tag in taken:
                    message = f"two members have {tag} as their `{by.text}`"
                    reader.report(place, "discriminator", message, "change one", taken[tag])
                taken.setdefault(tag, place)


def _read_values(definition: Definition, publisher: Publisher, reader: Reader) -> None:
    keys = definition.keys
    if "default" not in keys and "examples" not in keys:
        return
    root = publisher.publish(definition.schema)
    if "default" in keys:
        definition.schema["default"] = _value(keys["default"], root, root, reader)
    if "examples" in keys:
        examples = reader.items(keys["examples"])
        definition.schema["examples"] = [_value(node, root, root, reader) for node in examples]


def _value(node: Node, schema: Subschema, root: Schema, reader: Reader) -> Any:
    """The node as JSON, with `1.10` as text where text is wanted and `yes` as a boolean."""
    value = reader.json(node)
    if value is None or not isinstance(schema, dict):
        return value
    if is_decimal(schema) and isinstance(node, Scalar):
        return node.text
    is_only_text = isinstance(value, str) and value.lower() not in FLAGS
    if is_only_text or schema.get("type") in ("integer", "number"):
        return value
    fits = validator(schema | {"$defs": root.get("$defs", {})}).is_valid
    if fits(value):
        return value
    readings: Iterator[Any]
    if isinstance(node, Scalar):
        readings = iter([node.text, FLAGS.get(node.text.lower(), value)] if node.plain else [])
    elif "$ref" in schema:
        readings = iter([_value(node, resolve(root, schema["$ref"]) or {}, root, reader)])
    elif members := union_members(schema):
        readings = (_value(node, member, root, reader) for member in members)
    elif isinstance(node, Seq):
        return [_value(item, schema.get("items", {}), root, reader) for item in node.items]
    else:
        fields, rest = schema.get("properties", {}), schema.get("additionalProperties", {})
        return {
            k: _value(e.value, fields.get(k, rest), root, reader) for k, e in node.entries.items()
        }
    return next(filter(fits, readings), value)


def _with_values(definitions: Definitions) -> Iterator[tuple[Place, Node | None, Schema]]:
    """Each schema that may have a default or examples, with its `examples` if it states them."""
    for definition in definitions.all:
        keys, schema = definition.keys, definition.schema
        narrows_a_type = "$ref" in schema and schema.keys() & {*CONSTRAINED_TYPES, DECIMAL}
        if "default" in schema or "examples" in keys or narrows_a_type:
            place = keys["default"].place if "default" in keys else definition.place
            yield place, keys.get("examples"), schema
        if isinstance(keys.get("schema"), Map):
            yield from _raw_defaults(keys["schema"].place, schema, skip_root=True)
    for name, schema in definitions.types.items():
        if name not in definitions.named and name not in definitions.from_files:
            yield from _raw_defaults(definitions.places[name], schema, skip_root=False)


def _raw_defaults(
    place: Place, schema: Schema, *, skip_root: bool
) -> Iterator[tuple[Place, None, Schema]]:
    if not any("$id" in inner for _, inner in descendants(schema)):
        for path, inner in descendants(schema):
            if "default" in inner and (path or not skip_root):
                yield place, None, inner


def _check_values(place: Place, examples: Node | None, schema: Schema, reader: Reader) -> None:
    values = [(place, "default", schema["default"])] if "default" in schema else []
    if isinstance(examples, Seq):
        pairs = zip(examples.items, schema.get("examples", []), strict=False)
        values += [(node.place, "example", value) for node, value in pairs]
    part = SchemaNode(schema)
    for at, what, value in values:
        if not part.accepts(value):
            issue = Reporter(part).issues(value)[0][0]
            where = "".join(f"{step}: " for step in issue["path"])
            message = f"the {what} {json.dumps(value)[:60]} does not fit its type"
            reader.report(at, f"bad-{what}", message, f"{where}{issue['message']}")
