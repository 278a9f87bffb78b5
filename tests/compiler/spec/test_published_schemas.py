import json

import jsonschema
import pytest
import yaml
from actionspec import MISSING
from actionspec.contract import Contract
from actionspec.testing import Harness

from actionspec_codegen.render import render
from actionspec_codegen.spec.keys import editor_schema
from support.needs import ROOT
from support.project import spec_of

HEAD = "actions:\n  act:\n    description: Acts.\n    caller: anyone\n    readOnly: true\n"
TEXT, NULL, INTEGER = {"type": "string"}, {"type": "null"}, {"type": "integer"}
TYPES = """
types:
  Short: {type: string, maxLength: 5, pattern: a, description: Brief.}
  Level: {enum: [low, high], default: low}
  Node: {fields: {next: Node | null}}
  Cat: {fields: {kind: {enum: [cat]}, lives: {type: integer, default: 9}}}
  Dog: {fields: {kind: {enum: [dog]}, name: string}}
  Pet: {union: [Cat, Dog], by: kind}
"""


def closed(properties, *required):
    needs = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, **needs, "additionalProperties": False}


def action(lines):
    return spec_of(f"{HEAD}    {lines}\n{TYPES}").contract.actions["act"]


@pytest.mark.parametrize(
    ("definition", "schema"),
    [
        ("any", {}),
        ("object", {"type": "object"}),
        ("datetime", {"type": "string", "format": "date-time"}),
        ("list<any>", {"type": "array", "items": {}}),
        (
            "map<integer | null>",
            {"type": "object", "additionalProperties": {"anyOf": [INTEGER, NULL]}},
        ),
        ("{type: string | null, minLength: 1}", {"anyOf": [TEXT | {"minLength": 1}, NULL]}),
        ("{type: string, nullable: yes, title: T}", {"title": "T", "anyOf": [TEXT, NULL]}),
        ("{enum: [NO, on, off]}", TEXT | {"enum": ["NO", "on", "off"]}),
        ("{enum: [12:30, 2026-01-01]}", TEXT | {"enum": ["12:30", "2026-01-01"]}),
        ("{enum: [1, a, null]}", {"enum": [1, "a", None]}),
        ("{type: string, default: 1.10}", TEXT | {"default": "1.10"}),
        ("{type: boolean, default: Off}", {"type": "boolean", "default": False}),
        (
            "{type: list<string>, default: [007, no]}",
            {"type": "array", "items": TEXT, "default": ["007", "no"]},
        ),
        ("{fields: {a?: string}}", closed({"a": TEXT})),
        (
            "{fields: {a?: string}, open: true}",
            closed({"a": TEXT}) | {"additionalProperties": True},
        ),
        (
            "{type: Short, maxLength: 9, pattern: b, description: Mine.}",
            TEXT
            | {"maxLength": 5, "pattern": "a", "allOf": [{"pattern": "b"}], "description": "Mine."},
        ),
        (
            "{schema: {$defs: {n: {type: integer}}, prefixItems: [{$ref: '#/$defs/n'}]}}",
            {"prefixItems": [INTEGER]},
        ),
    ],
)
def test_a_definition_is_published_as(definition, schema):
    assert action(f"input:\n      x: {definition}").input["properties"]["x"] == schema


def test_a_question_mark_or_a_default_makes_a_field_optional_and_null_does_not():
    fields = (
        "{a: string | null, b?: string, c: {type: integer, default: 1}, d: Level, type: string}"
    )
    assert action(f"input: {fields}").input["required"] == ["a", "type"]


@pytest.mark.anyio
@pytest.mark.parametrize("named", ["Level", "{type: Level, description: Mine.}", "Alias", "Tree"])
async def test_a_question_mark_keeps_a_named_types_default_out(project, named):
    types = f"{TYPES}  Alias: Level\n  Tree: {{type: list<Tree>, default: []}}\n"
    fields = f"{{absent?: {named}, filled: {named}}}"
    handler = "def act(input, ctx):\n    return [repr(input.absent), repr(input.filled)]"
    spec = f"{HEAD}    input: {fields}\n    success: list<string>\n{types}"
    project.build(spec, handlers={"act": handler})
    [absent, filled] = project.module("demo.models").ActInput().__dict__.values()
    assert (absent, filled) == (MISSING, [] if named == "Tree" else "low")
    async with Harness(project.server) as host:
        assert (await host.call("act")).value == [repr(absent), repr(filled)]


def test_no_input_takes_only_the_empty_object_and_no_success_serves_no_schema():
    plain = action("title: Plain")
    assert (plain.input, plain.output) == (closed({}), None)
    assert "outputSchema" not in action("success: any").as_tool("act")


def test_defs_appear_only_for_recursion_and_never_as_the_root():
    node = closed({"next": {"anyOf": [{"$ref": "#/$defs/Node"}, NULL]}}, "next")
    assert action("input: Node").input == node | {"$defs": {"Node": node}}
    assert "$defs" not in action("input: {pet: Pet}").input


def test_a_union_as_the_whole_input_has_no_combinator_at_its_root():
    cat = closed({"kind": TEXT | {"enum": ["cat"]}, "lives": INTEGER | {"default": 9}}, "kind")
    dog = closed({"kind": TEXT | {"enum": ["dog"]}, "name": TEXT}, "kind", "name")
    merged = {"kind": TEXT | {"enum": ["cat", "dog"]}, "lives": INTEGER, "name": TEXT}
    assert action("input: Pet").input == closed(merged, "kind") | {
        "x-discriminator": "kind",
        "dependentSchemas": {"kind": {"anyOf": [cat, dog]}},
    }


def test_the_merged_root_does_not_narrow_an_open_member():
    spec = TYPES.replace("name: string}}", "name: string}, open: true}")
    schema = spec_of(f"{HEAD}    input: Pet\n{spec}").contract.actions["act"].input
    assert jsonschema.Draft202012Validator(schema).is_valid(
        {"kind": "dog", "name": "", "lives": ""}
    )


def test_only_a_success_of_objects_alone_gets_an_object_root():
    assert action("success: Cat | Dog").output["type"] == "object"
    assert "type" not in action("success: Cat | null").output


def test_an_input_given_as_schema_is_served_as_written():
    written = {
        "type": "object",
        "$defs": {"n": INTEGER},
        "properties": {"a": {"$ref": "#/$defs/n"}},
        "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
    }
    spec = f"{HEAD}    input: Raw\ntypes:\n  Raw:\n    schema: {json.dumps(written)}"
    assert spec_of(spec).contract.actions["act"].input == written


def test_text_is_taken_as_typed():
    server = spec_of(f"server: {{name: 007, version: 1.10, title: no}}\n{HEAD}").contract.server
    assert (server.name, server.version, server.title) == ("007", "1.10", "no")


def test_the_files_under_schemas_are_the_contracts():
    spec = spec_of(f"{HEAD}    input: Pet\n    success: Node\n{TYPES}")
    files = render(spec).generated
    assert Contract.from_json(files["contract.json"]) == spec.contract
    tool = spec.contract.actions["act"].as_tool("act")
    assert json.loads(files["schemas/act.input.json"]) == tool["inputSchema"]
    assert json.loads(files["schemas/act.output.json"]) == tool["outputSchema"]


def test_a_contract_of_a_later_format_is_refused_by_name():
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        Contract.from_json('{"format": 99}')


def test_the_editor_schema_takes_the_examples_and_refuses_a_typo():
    editor = jsonschema.Draft202012Validator(editor_schema())
    for path in (ROOT / "specs").rglob("*.yaml"):
        editor.validate(yaml.safe_load(path.read_text()))
    assert not editor.is_valid(yaml.safe_load(HEAD + "    aproval: always"))
