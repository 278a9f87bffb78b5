"""What the generated README says about a server."""

import json
from collections.abc import Iterator
from typing import Any

from actionspec.contract import MEDIA, Action
from actionspec.schema.walk import Schema, Subschema, union_members

from .. import markdown, names
from ..spec import Spec
from ..spec.keys import ACTION, SERVER
from ..spec.language import CONSTRAINTS
from ..spec.publish import type_name


def reference(spec: Spec) -> dict[str, Any]:
    contract, declared = spec.contract, spec.declared
    server = contract.server
    return {
        "title": markdown.text(f"{server.title or server.name} {server.version}"),
        "about": [
            markdown.text(text) for text in (server.description, server.instructions) if text
        ],
        "facts": SERVER.lines(server),
        "actions": [
            {
                "name": markdown.code(name),
                "description": markdown.text(action.description),
                "facts": list(_facts(name, action)),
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
                "rules": "".join(f" {rule}" for rule in _rules(schema, in_table=False)),
            }
            for name, schema in sorted(declared.types.items())
        ],
        "errors": [
            {
                "name": markdown.code(name),
                "status": error.status,
                "message": markdown.text(error.message),
                "fields": ", ".join(
                    markdown.code(f"{field}: {_type(schema)}", in_table=True)
                    for field, schema in declared.errors[name]["properties"].items()
                ),
            }
            for name, error in contract.errors.items()
        ],
    }


def _facts(name: str, action: Action) -> Iterator[str]:
    yield from ACTION.lines(action)
    if action.http is None:
        yield f"Handler: `handlers/{names.function_name(name)}.py`"


def _shape(schema: Schema | None) -> dict[str, Any]:
    if schema is None or (
        schema.get("properties") == {} and not schema.get("additionalProperties")
    ):
        return {"type": "nothing", "rows": []}
    return {"type": markdown.code(_type(schema)), "rows": list(_rows(schema, ""))}


def _rows(schema: Subschema, path: str) -> Iterator[tuple[str, ...]]:
    """A row for each field, those of objects that have no name included."""
    if not isinstance(schema, dict) or MEDIA in schema:
        return
    members = union_members(schema) or []
    several = sum(isinstance(m, dict) and "properties" in m for m in members) > 1
    for number, member in enumerate(members, 1):
        yield from _rows(member, f"{path}({number})" if several else path)
    yield from _rows(schema.get("items", True), f"{path}[]")
    yield from _rows(schema.get("additionalProperties", True), f"{path}.*")
    for name, field in schema.get("properties", {}).items():
        here = f"{path}.{name}" if path else name
        mark = "" if name in schema.get("required", ()) else "?"
        cells = (markdown.code(text, in_table=True) for text in (here + mark, _type(field)))
        yield *cells, _notes(field)
        yield from _rows(field, here)


def _type(schema: Subschema) -> str:
    if not isinstance(schema, dict):
        return "any" if schema else "never"
    if name := type_name(schema) or schema.get(MEDIA):
        return str(name)
    if "enum" in schema or "const" in schema:
        return " | ".join(map(_json, schema.get("enum", [schema.get("const")])))
    if members := union_members(schema):
        return " | ".join(dict.fromkeys(map(_type, members)))
    kinds = schema.get("type", "any")
    return " | ".join(
        _kind(kind, schema) for kind in ([kinds] if isinstance(kinds, str) else kinds)
    )


def _kind(kind: str, schema: Schema) -> str:
    if kind == "array":
        return f"list<{_type(schema.get('items', True))}>"
    values = schema.get("additionalProperties")
    return f"map<{_type(values)}>" if kind == "object" and isinstance(values, dict) else kind


def _notes(schema: Subschema) -> str:
    if not isinstance(schema, dict):
        return ""
    about = markdown.text(schema.get("description", ""))
    return " ".join(filter(None, [about, *_rules(schema, in_table=True)]))


def _rules(schema: Schema, *, in_table: bool) -> list[str]:
    holders = [schema, *(m for m in union_members(schema) or () if isinstance(m, dict))]
    return [
        markdown.code(f"{key}: {_json(holder[key])}", in_table=in_table)
        for holder in holders
        for key in (*CONSTRAINTS, "default", "deprecated")
        if key in holder
    ]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
