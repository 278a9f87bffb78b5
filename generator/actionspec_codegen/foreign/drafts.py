"""The keywords of older drafts and of OpenAPI, in the spelling of JSON Schema 2020-12."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from actionspec.jsontext import cut
from actionspec.schema.walk import ANNOTATIONS, DISCRIMINATOR, Schema

from .patterns import portable

_Note: TypeAlias = Callable[[str], None]

UNKNOWN_DRAFT = 9999
"""The draft of a schema with no `$schema`. MCP says 2020-12, but older servers wrote draft-07."""
_SINCE = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains"), 2019),
    **dict.fromkeys(("unevaluatedProperties", "unevaluatedItems"), 2019),
    "prefixItems": 2020,
}
_REF_SIBLINGS = {*ANNOTATIONS, "$ref", "$id", "id", "definitions", "$defs"}


def draft_of(root: Schema) -> int:
    match = re.search(r"json-schema\.org/draft[-/](\d{2,4})", str(root.get("$schema")))
    return int(match[1]) if match else UNKNOWN_DRAFT


def modernise(written: Schema, draft: int, note: _Note) -> Schema:
    """Returns a schema with its own keywords in 2020-12. Its subschemas stay as they are."""
    schema: Schema = {}
    overridden = draft <= 7 and isinstance(written.get("$ref"), str)
    for key, value in written.items():
        if overridden and key not in _REF_SIBLINGS:
            note(f"dropped `{key}`: this schema's draft ignores it beside `$ref`")
        elif _SINCE.get(key, 0) > draft:
            note(f"dropped `{key}`: this schema's draft ignores it")
        elif value is not None or key in ("const", "default"):
            schema[key] = value
    if draft <= 4:
        schema.pop("id", None)
    for step in (_tuple, _bounds, _types, _constant, _required, _patterns, _openapi):
        step(schema, note)
    if draft <= 7 or draft == UNKNOWN_DRAFT:
        _dependencies(schema)
    return schema


def modernise_id(schema: Schema, draft: int) -> None:
    """Rewrites a schema's id as `$id` and `$anchor`. Before 2019-09, one keyword held both."""
    # Jackson gives its schemas a URN as `id`, and states no draft.
    has_urn = "$id" not in schema and str(schema.get("id")).startswith("urn:")
    key = "id" if draft <= 4 or (draft == UNKNOWN_DRAFT and has_urn) else "$id"
    if isinstance(schema.get(key), str):
        address, _, anchor = schema.pop(key).partition("#")
        schema |= {"$id": address} if address else {}
        schema |= {"$anchor": anchor} if anchor else {}


def _tuple(schema: Schema, note: _Note) -> None:
    rest = schema.pop("additionalItems", True)
    if isinstance(schema.get("items"), list):
        first, schema["items"] = schema["items"], rest
        schema |= {"prefixItems": first} if first else {}


def _bounds(schema: Schema, note: _Note) -> None:
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)


def _types(schema: Schema, note: _Note) -> None:
    stated = schema.get("type")
    listed = [stated] if isinstance(stated, str) else stated
    if listed and _texts(listed):
        kinds = list(dict.fromkeys(kind.lower() for kind in listed))
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds


def _constant(schema: Schema, note: _Note) -> None:
    if "const" in schema and "enum" in schema:
        _add(schema, {"enum": [schema.pop("const")]})
    elif "const" in schema:
        schema["enum"] = [schema.pop("const")]


def _required(schema: Schema, note: _Note) -> None:
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    fields, required = schema.get("properties"), schema.get("required", [])
    if not _texts(required):
        return
    for name, field in fields.items() if isinstance(fields, dict) else ():
        if isinstance(field, dict) and field.get("required") is True and name not in required:
            note(f"`{name}` says `required: true`, as in draft-03, so it is required")
            required = [*required, name]
    if required:
        schema["required"] = list(dict.fromkeys(required))


def _patterns(schema: Schema, note: _Note) -> None:
    def modern(pattern: str) -> str:
        if (meant := portable(pattern) or pattern) != pattern:
            note(f"wrote the pattern {cut(pattern)} as {cut(meant)}, which validators agree on")
        return meant

    if isinstance(schema.get("pattern"), str):
        schema["pattern"] = modern(schema["pattern"])
    if isinstance(keyed := schema.get("patternProperties"), dict):
        schema["patternProperties"] = {modern(p): inner for p, inner in keyed.items()}


def _dependencies(schema: Schema) -> None:
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            if isinstance(so_far := schema.get(key, {}), dict) and name not in so_far:
                schema[key] = so_far | {name: needs}
            else:
                _add(schema, {key: {name: needs}})


def _openapi(schema: Schema, note: _Note) -> None:
    if schema.pop("nullable", None) is True:
        note("dropped OpenAPI's `nullable`, which JSON Schema ignores; add it back to accept null")
    if "example" in schema and "examples" not in schema:
        schema["examples"] = [schema.pop("example")]
    if isinstance(hint := schema.get("discriminator"), dict) and "propertyName" in hint:
        schema[DISCRIMINATOR] = schema.pop("discriminator")["propertyName"]
    if not isinstance(schema.get(DISCRIMINATOR, ""), str):
        del schema[DISCRIMINATOR]


def _add(schema: Schema, more: Schema) -> None:
    so_far = schema.get("allOf")
    schema["allOf"] = [*(so_far if isinstance(so_far, list) else []), more]


def _texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
