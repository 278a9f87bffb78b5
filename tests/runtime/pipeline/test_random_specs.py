"""Drawn specs and arguments: the pipeline against a judge that reads the spec, not our schemas."""

import datetime as dt
import json
import random
from fractions import Fraction
from uuid import UUID

import jsonschema
import pytest
from actionspec import MISSING, Model
from actionspec.testing import Harness

from support.annotations import admits
from support.values import Values, format_checker

NAMES = [
    "a",
    "b",
    "from",
    "class",
    "class_",
    "a-b",
    "a_b",
    "_x",
    "type",
    "µ",
    "$ref",
    "a/b~",
    "list",
    "json",
]
FORMATS = {"date": "date", "datetime": "date-time", "uuid": "uuid", "uri": "uri", "email": "email"}
CONSTRAINTS = {
    "string": {"minLength": 2, "maxLength": 3, "pattern": "^a"},
    "integer": {"minimum": 1, "exclusiveMaximum": 9, "multipleOf": 2},
    "number": {"exclusiveMinimum": -1, "maximum": 2.5, "multipleOf": 0.5},
}
RAW = [
    {"type": "array", "prefixItems": [{"type": "integer"}], "items": False},
    {"oneOf": [{"type": "integer"}, {"minimum": 2}]},
    {"not": {"type": "string"}},
    {
        "type": "object",
        "patternProperties": {"^a": {"type": "integer"}},
        "additionalProperties": False,
    },
]


class Drawn:
    """Draws each definition together with a plain JSON Schema of what it should mean."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.named = ["T0", "T1", "T2"]
        pairs = {name: self.object(1) for name in self.named}
        pairs["Either"] = self.tagged(1)
        pairs["Loop"] = (
            "date | list<Loop>",
            {
                "anyOf": [
                    self.scalar("date")[1],
                    {"type": "array", "items": {"$ref": "#/$defs/Loop"}},
                ]
            },
        )
        self.named += ["Either", "Loop"]
        self.types = {name: definition for name, (definition, _) in pairs.items()}
        self.meanings = {name: schema for name, (_, schema) in pairs.items()}
        self.inputs = {"tagged": ("Either", {"$ref": "#/$defs/Either"})}
        for number in range(7):
            definition, schema = self.object(0, closed=True)
            self.inputs[f"act{number}"] = definition["fields"], schema

    def spec(self):
        common = {"description": "D.", "caller": "anyone", "readOnly": True}
        actions = {n: common | {"input": d, "success": "any"} for n, (d, _) in self.inputs.items()}
        return json.dumps({"types": self.types, "actions": actions})

    def scalar(self, name=None):
        name = name or self.random.choice([*CONSTRAINTS, *CONSTRAINTS, *FORMATS, "boolean"])
        if name in FORMATS:
            return name, {"type": "string", "format": FORMATS[name]}
        chosen = {k: v for k, v in CONSTRAINTS.get(name, {}).items() if self.random.random() < 0.4}
        return {"type": name, **chosen}, {"type": name, **chosen}

    def object(self, depth, closed=False, tag=None):
        fields, properties, required = {}, {}, []
        if tag:
            fields["kind"], properties["kind"], required = {"enum": [tag]}, {"const": tag}, ["kind"]
        # Few names below the root, so that members of a union often have the same fields.
        for name in self.random.sample(
            NAMES[: 3 if depth > 1 else None], self.random.randint(1, 3)
        ):
            definition, properties[name] = self.any(depth + 1)
            optional = self.random.random() < 0.5 or "$ref" in json.dumps(properties[name])
            if self.random.random() < 0.15:
                definition, properties[name] = ({"type": "integer", "default": 7},) * 2
            elif not optional:
                required.append(name)
            fields[name + "?" * optional] = definition
        is_open = not closed and self.random.random() < 0.2
        schema = {"type": "object", "properties": properties, "required": required}
        return {"fields": fields, "open": is_open}, schema | {"additionalProperties": is_open}

    def tagged(self, depth):
        definitions, schemas = zip(*(self.object(depth, tag=tag) for tag in "xyz"), strict=True)
        return {"union": list(definitions), "by": "kind"}, {"anyOf": list(schemas)}

    def any(self, depth):
        pick = self.random.choice
        match pick("sssenlmouutrN" if depth < 4 else "sse"):
            case "e":
                return ({"enum": pick([["a", "b"], [1, 2], [True, "1", None], [0.5, 1]])},) * 2
            case "n":
                name = pick(self.named)
                return name, {"$ref": f"#/$defs/{name}"}
            case "l":
                (inner, schema), bounds = (
                    self.any(depth + 1),
                    pick([{}, {"minItems": 1, "maxItems": 2}, {"uniqueItems": True}]),
                )
                return {"type": "list", "items": inner, **bounds}, {
                    "type": "array",
                    "items": schema,
                    **bounds,
                }
            case "m":
                inner, schema = self.any(depth + 1)
                return {"type": "map", "values": inner}, {
                    "type": "object",
                    "additionalProperties": schema,
                }
            case "o":
                return self.object(depth)
            case "u":
                definitions, schemas = zip(
                    *(self.any(depth + 1) for _ in range(pick([2, 3]))), strict=True
                )
                return {"union": list(definitions)}, {"anyOf": list(schemas)}
            case "t":
                return self.tagged(depth)
            case "r":
                return {"schema": (schema := pick(RAW))}, schema
            case "N":
                inner, schema = self.any(depth + 1)
                inner = inner if isinstance(inner, dict) else {"type": inner}
                return inner | {"nullable": True}, {"anyOf": [schema, {"type": "null"}]}
        return self.scalar()


def arrived_unchanged(sent, got):
    """Whether the handler's object is what was sent, plus defaults, and of its annotated types."""
    if isinstance(got, Model):
        attributes = {
            field.alias or name: getattr(got, name)
            for name, field in type(got).model_fields.items()
        }
        got = {name: value for name, value in attributes.items() if value is not MISSING} | (
            got.model_extra or {}
        )
    if isinstance(got, dict):
        rest = [value for key, value in got.items() if key not in sent]
        return set(rest) <= {7} and all(
            key in got and arrived_unchanged(v, got[key]) for key, v in sent.items()
        )
    if isinstance(got, list):
        return len(sent) == len(got) and all(map(arrived_unchanged, sent, got))
    if isinstance(got, dt.date | UUID):
        return got == getattr(type(got), "fromisoformat", UUID)(sent)
    if type(got) in (int, float) and type(sent) in (int, float):
        return Fraction(got) == Fraction(sent)
    return type(got) is type(sent) and got == sent


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
async def test_the_pipeline_agrees_with_an_independent_validator_and_changes_no_value(
    project, seed
):
    drawn, seen, verdicts = Drawn(seed), [], []
    handlers = {
        n: f"async def {n}(input, ctx):\n    ctx.services.append(input)" for n in drawn.inputs
    }
    project.build(drawn.spec())
    assert project.complaints(mypy=seed < 2) == ""
    project.build(handlers=handlers)
    async with Harness(project.server, services=seen) as host:
        tools = await host.list_tools()
        for name, (_, schema) in drawn.inputs.items():
            meaning = schema | {"$defs": drawn.meanings}
            judges = [
                jsonschema.Draft202012Validator(s, format_checker=format_checker())
                for s in (meaning, tools[name]["inputSchema"])
            ]
            for arguments in Values(meaning, seed).mixed(15):
                reply = await host.call(name, arguments)
                verdicts.append(reply.ok)
                assert [judge.is_valid(arguments) for judge in judges] == [reply.ok] * 2, (
                    name,
                    arguments,
                )
                if reply.ok:
                    got = seen.pop()
                    assert arrived_unchanged(arguments, got), (name, arguments, got)
                    assert admits(type(got), got), (name, arguments, got)
                    type(got).model_validate(got.model_dump(by_alias=False, warnings="error"))
                else:
                    assert reply.error["issues"], (name, arguments)
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85


@pytest.mark.anyio
async def test_the_schema_and_not_coercion_picks_a_unions_member(project):
    spec = """
    types:
      Small: {fields: {n: {type: integer, maximum: 9}}}
      Large: {fields: {n: integer}}
    actions:
      act:
        description: D.
        caller: anyone
        readOnly: true
        input: {x: Small | Large | boolean | integer | datetime | date | uuid | number}
    """
    project.build(spec, handlers={"act": "def act(input, ctx):\n    ctx.services.append(input.x)"})
    models, seen = project.module("demo.models"), []
    cases = [
        ({"n": 1}, models.Small(n=1)),
        ({"n": 10}, models.Large(n=10)),
        (1, 1),
        (1.0, 1.0),
        (1e23, 1e23),
        (2**70 + 1, 2**70 + 1),
        ("2026-01-02", dt.date(2026, 1, 2)),
        ("2026-01-02t03:04:05.5z", dt.datetime(2026, 1, 2, 3, 4, 5, 500000, dt.UTC)),
    ]
    async with Harness(project.server, services=seen) as host:
        for sent, _ in cases:
            await host.call("act", {"x": sent})
        for beyond_python in ("0000-01-01", "2016-12-31T23:59:60Z"):
            assert (await host.call("act", {"x": beyond_python})).error["_tag"] == "InvalidInput"
    assert [(type(got), got) for got in seen] == [(type(value), value) for _, value in cases]


@pytest.mark.anyio
async def test_a_long_ring_of_types_is_decoded_built_and_returned(project):
    ring = {f"T{n}": {"fields": {"next?": f"list<T{(n + 1) % 400}> | null"}} for n in range(400)}
    action = {
        "description": "D.",
        "caller": "anyone",
        "readOnly": True,
        "input": "T0",
        "success": "T0",
    }
    handler = (
        "async def act(input, ctx):\n    return type(input).model_validate(input.model_dump())"
    )
    project.build(
        json.dumps({"types": ring, "actions": {"act": action}}), handlers={"act": handler}
    )
    deep = json.loads('{"next": [' * 30 + "{}" + "]}" * 30)
    async with Harness(project.server) as host:
        assert (await host.call("act", deep)).value == deep
