"""The rules on a tool that hold whichever host lists it."""

import re

import jsonschema_rs
from actionspec.schema.validate import validator
from actionspec.schema.walk import Subschema, resolve

from ...keywords import Steps
from ...quoting import code
from ..paths import keywords, subschemas
from .served import ServedTool, ToolRules, Violation, at, size

TOOLS = ToolRules()

_BYTES_PER_TOKEN = 4
_OLDER_DRAFT = re.compile(r"json-schema\.org/draft(-0[467]|/2019-09)/")
_MEMBERS = ("anyOf", "oneOf")


@TOOLS.rule("invalid-schema", "error", "action")
def _invalid_schema(served: ServedTool) -> Violation | None:
    if served.action:
        return None
    if served.input.get("type") != "object":
        return Violation("has no `inputSchema` with `type: object`, which MCP demands")
    for key in ("inputSchema", "outputSchema"):
        schema = served.tool.get(key) or {}
        try:
            # An older draft spells some keywords in ways that 2020-12 forbids.
            if isinstance(schema, dict) and _OLDER_DRAFT.search(str(schema.get("$schema"))):
                jsonschema_rs.validator_for(schema, offline=True)
            else:
                validator(schema if isinstance(schema, dict) else {"allOf": [schema]})
        except ValueError as error:
            reason = code(str(error).partition("\n")[0])
            return Violation(f"has an `{key}` that is not JSON Schema: {reason}")
    return None


@TOOLS.rule("open-input", "warning", "input", "A misspelt argument then passes unnoticed")
def _open_input(served: ServedTool) -> Violation | None:
    schemas = dict(served.inputs)
    known: dict[int, bool] = {}

    def closed(schema: Subschema | None) -> bool:
        if not isinstance(schema, dict):
            return schema is False
        if id(schema) not in known:
            known[id(schema)] = False
            rest = schema.get("additionalProperties", schema.get("unevaluatedProperties", {}))
            known[id(schema)] = (
                rest not in ({}, True)
                or closed(resolve(served.input, str(schema.get("$ref"))))
                or any(all(map(closed, schema[key])) for key in _MEMBERS if schema.get(key))
            )
        return known[id(schema)]

    def in_a_closed_one(steps: Steps) -> bool:
        member = len(steps) > 1 and steps[-2] in _MEMBERS and steps[:-2] in schemas
        return member and (closed(schemas[steps[:-2]]) or in_a_closed_one(steps[:-2]))

    found = (
        steps
        for steps, schema in served.inputs
        if not steps or (schema.get("type") == "object" and schema.get("properties"))
        if not any(keyword in ("not", "if", "allOf") for keyword, _ in keywords(steps))
        if not closed(schema) and not in_a_closed_one(steps)
    )
    return at("accepts keys that it does not declare", found)


OPEN_INPUT = TOOLS[-1].rule


@TOOLS.rule(
    "fractional-multiple",
    "warning",
    "output",
    "The official Python client divides in floating point, so it raises on 19.99 for a step of "
    "0.01, after the action has run. Use an integer of cents, or drop `multipleOf`",
)
def _fractional_multiple(served: ServedTool) -> Violation | None:
    found = (
        steps
        for steps, schema in subschemas(served.tool.get("outputSchema"))
        if isinstance(step := schema.get("multipleOf"), float) and step % 2**-10
    )
    return at("has a `multipleOf` that binary fractions cannot hold", found)


@TOOLS.rule("missing-description", "warning", "action", "Models choose a tool by it")
def _missing_description(served: ServedTool) -> Violation | None:
    text = served.tool.get("description")
    return None if isinstance(text, str) and text.strip() else Violation("has no description")


@TOOLS.rule("undescribed-argument", "note", "input")
def _undescribed_argument(served: ServedTool) -> Violation | None:
    found = (
        ("properties", name)
        for name, schema in served.input.get("properties", {}).items()
        if not (isinstance(schema, dict) and schema.keys() & {"description", "$ref"})
    )
    return at("has no description", found)


@TOOLS.rule("context-size", "note", "action")
def _context_size(served: ServedTool) -> Violation:
    used = size({key: served.tool.get(key) for key in ("name", "description", "inputSchema")})
    tokens = round(used / _BYTES_PER_TOKEN)
    return Violation(f"adds {used:,} bytes, about {tokens:,} tokens, to a model's context")
