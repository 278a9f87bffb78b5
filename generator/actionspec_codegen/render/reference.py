"""What the generated README says about a server."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from actionspec import jsontext
from actionspec.contract import Action, Contract
from actionspec.models.settings import flag_name, variable_name
from actionspec.schema.decimals import DECIMAL
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.notation import type_of
from actionspec.schema.walk import (
    ANNOTATIONS,
    MEDIA,
    SECRET,
    Schema,
    Subschema,
    descendants,
    union_members,
)

from .. import markdown
from ..bindings import BINDINGS, SECTIONS
from ..spec import Spec
from ..spec.keys import ACTION, SERVER
from ..spec.language import CONSTRAINTS
from ..spec.publish import MAX_LEVELS, type_name
from .openapi import optional_errors

_SCALARS = ("string", "integer", "number", "boolean")
_NAMED = "#named"
_RULES = {key: key for key in (*CONSTRAINTS, "default", "deprecated")} | {SECRET: "secret"}
_NOTED = {*ANNOTATIONS, *CONSTRAINTS} - {"format"}


def reference(spec: Spec) -> dict[str, Any]:
    contract, declared = spec.contract, spec.declared
    server = contract.server
    return {
        "title": markdown.text(f"{server.title or server.name} {server.version}"),
        "about": [
            markdown.text(text) for text in (server.description, server.instructions) if text
        ],
        "facts": SERVER.lines(server),
        "requirement": markdown.code(_requirement(contract)),
        "settings": list(_settings(spec)),
        "sections": {
            key.capitalize(): [
                f"{markdown.code(name)} {section.describe(entry)}"
                for name, entry in getattr(contract, key).items()
            ]
            for key, section in SECTIONS.items()
        },
        "actions": [
            {
                "name": markdown.code(name),
                "description": markdown.text(action.description),
                "facts": list(_facts(name, action, contract)),
                "input": _shape(declared.inputs[name]),
                "success": _shape(declared.successes.get(name)),
            }
            for name, action in contract.actions.items()
        ],
        "types": [
            {
                "name": markdown.code(name),
                "description": markdown.text(schema.get("description", "")),
                "shape": _shape(schema),
                "rules": "".join(f" {markdown.code(rule)}" for rule in _rules(schema)),
            }
            for name, schema in sorted(declared.types.items())
        ],
        "errors": [
            {
                "name": markdown.code(name),
                "status": error.status,
                "message": markdown.text(error.message),
                "fields": _fields_in_a_cell(declared.errors[name]),
            }
            for name, error in contract.errors.items()
        ],
    }


def _requirement(contract: Contract) -> str:
    """Actionspec with the extras without which this server does not start."""
    extras = {"tasks" for action in contract.actions.values() if action.task}
    for key, section in SECTIONS.items():
        for entry in getattr(contract, key).values():
            extras.update(section.extras(entry))
    return f"actionspec[{','.join(sorted(extras))}]" if extras else "actionspec"


def _settings(spec: Spec) -> Iterator[list[str]]:
    if not (spec.declared.settings and spec.contract.settings):
        return
    published = SchemaNode(spec.contract.settings)
    for name, declared in spec.declared.settings["properties"].items():
        field = published.fields[name]
        flag = "" if field.reaches_secret else flag_name(name)
        marked = name + _mark(name, published.schema)
        cells = (marked, flag, variable_name(spec.package, name), _type(declared))
        yield [*(cell and _cell(cell) for cell in cells), _notes(field.schema)]


def _facts(name: str, action: Action, contract: Contract) -> Iterator[str]:
    kind = BINDINGS[action.binding]
    yield from ACTION.lines(action)
    if kind.key:
        yield kind.describe(name, action)
    if built_in := optional_errors(action, contract):
        yield f"May also fail with the built-in {markdown.codes(built_in)}"
    if not kind.key:
        yield kind.describe(name, action)


def _shape(schema: Schema | None) -> dict[str, Any]:
    if schema is None or (
        schema.get("properties") == {} and not schema.get("additionalProperties")
    ):
        return {"type": "nothing", "rows": [], "only_rows": False}
    printed, rows = _type(schema), list(_rows(schema, ""))
    return {"type": markdown.code(printed), "rows": rows, "only_rows": rows and printed == "object"}


def _rows(schema: Subschema, path: str) -> Iterator[tuple[str, ...]]:
    """A row for each field, those of objects that have no name included."""
    if not isinstance(schema, dict) or MEDIA in schema:
        return
    if members := union_members(schema):
        several = sum(isinstance(m, dict) and "properties" in m for m in members) > 1
        for number, member in enumerate(members, 1):
            yield from _rows(member, f"{path}({number})" if several else path)
    for keyword, step in (("items", "[]"), ("additionalProperties", ".*")):
        if keyword in schema:
            yield from _rows(schema[keyword], path + step)
    for name, field in schema.get("properties", {}).items():
        here = f"{path}.{name}" if path else name
        yield _cell(here + _mark(name, schema)), _cell(_type(field)), _notes(field)
        if isinstance(field, dict) and field.get("type") not in _SCALARS:
            yield from _rows(field, here)


def _fields_in_a_cell(schema: Schema) -> str:
    fields = schema["properties"].items()
    return ", ".join(_cell(f"{name}{_mark(name, schema)}: {_type(own)}") for name, own in fields)


def _mark(field: str, holder: Schema) -> str:
    return "" if field in holder.get("required", ()) else "?"


@lru_cache(maxsize=4096)
def _cell(code: str) -> str:
    return markdown.code(code, in_table=True)


def _type(schema: Subschema) -> str:
    if not isinstance(schema, dict):
        return _printed(jsontext.dumps(schema))
    if name := _name(schema):
        return name
    # A large server has thousands of fields, but few types once descriptions and bounds are gone.
    return _printed(jsontext.dumps({k: v for k, v in schema.items() if k not in _NOTED}))


@lru_cache(maxsize=4096)
def _printed(text: str) -> str:
    schema = json.loads(text)
    # A reference to a named type does not resolve in this one schema, so its name stands in.
    for _, inner in list(descendants(schema)):
        if name := type_name(inner):
            inner[_NAMED] = name
            del inner["$ref"]
    return type_of((SchemaNode(schema),), levels=MAX_LEVELS, name_of=_name)


def _name(schema: Schema) -> str | None:
    """An object with fields gets rows of its own, so its type need not list them."""
    has_rows = "properties" in schema and schema.get("type") == "object"
    name = type_name(schema) or schema.get(_NAMED) or schema.get(MEDIA)
    return name or ("object" if has_rows else None)


def _notes(schema: Subschema) -> str:
    if not isinstance(schema, dict):
        return ""
    notes = [markdown.text(schema["description"])] if schema.get("description") else []
    return " ".join([*notes, *map(_cell, _rules(schema))])


def _rules(schema: Schema) -> list[str]:
    return [
        f"{_RULES[key]}: {jsontext.dumps(value)}"
        for holder in (schema, *(union_members(schema) or ()))
        if isinstance(holder, dict)
        for key, value in _with_decimal_limits(holder).items()
        # A string's format is in its type.
        if key in _RULES and (key, holder.get("type")) != ("format", "string")
    ]


def _with_decimal_limits(schema: Schema) -> Schema:
    """A decimal's limits as the spec writes them, in place of the pattern made from its scale."""
    if not isinstance(limits := schema.get(DECIMAL), dict):
        return schema
    return limits | {key: value for key, value in schema.items() if key != "pattern"}
