"""`schema: {$ref: ./file}`: what is bundled, what is refused, and what follows those files."""

import json
import signal
import subprocess

import jsonschema
import pytest

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.spec import load_specs
from support.project import BIN

SPEC = """
types:
  Order: {schema: {$ref: "%s"}}
actions:
  act: {description: Acts., caller: anyone, readOnly: true, input: {x: Order}}
"""
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (4, 7))
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
VALUES = [None, True, 0, 1, 5, 1.5, "", "a", "abcd", [], [1], ["a"], ["a", 1], ["a", "b"], {}]
VALUES += [{"a": value} for value in VALUES] + [{"a": 1, "b": 2}, {"a": {"a": {"a": "a"}}}]
API = """
openapi: 3.0.3
paths: {/a: {get: {responses: {200: {description: }}}}}
components:
  schemas:
    Unused: {type: string, description: Not for callers.}
    Note: {type: string, nullable: true, example: no}
    Order:
      type: object
      properties:
        note: {$ref: '#/components/schemas/Note'}
        count: {type: integer, minimum: 0, exclusiveMinimum: true, default: null}
"""


def field(project, reference, spec="specs/demo.yaml"):
    project.write(spec, SPEC % reference)
    [checked] = load_specs(project.root / "specs")
    schema = checked.contract.actions["act"].input
    return schema["properties"]["x"], jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"$schema": DRAFT_7, "items": [{"type": "string"}], "additionalItems": {"type": "integer"}},
        {"$schema": DRAFT_7, "dependencies": {"a": ["b"]}},
        {
            "$schema": DRAFT_7,
            "$ref": "#/definitions/s",
            "maxLength": 1,
            "definitions": {"s": {"type": "string"}},
        },
        {
            "$schema": DRAFT_7,
            "properties": {"a": {"$ref": "#n"}},
            "definitions": {"n": {"$id": "#n", "type": "integer"}},
        },
        {
            "$schema": DRAFT_7,
            "$id": "https://example.com/order.json",
            "properties": {"a": {"$id": "#/properties/a", "items": {"$ref": "#/definitions/n"}}},
            "items": {"$ref": "https://example.com/order.json#/definitions/n"},
            "definitions": {"n": {"type": "integer"}},
        },
        {"$schema": DRAFT_4, "id": "order", "minimum": 1, "exclusiveMinimum": True},
        {"$schema": DRAFT_2020, "type": "object", "properties": {"a": {"$ref": "#"}}},
        {
            "$schema": DRAFT_2020,
            "$ref": "#/$defs/a~1b",
            "maxLength": 1,
            "$defs": {"a/b": {"type": "string", "nullable": True}},
        },
        {
            "$schema": DRAFT_2020,
            "$dynamicAnchor": "n",
            "type": "object",
            "properties": {"a": {"$dynamicRef": "#n"}},
        },
        {
            "$schema": DRAFT_2020,
            "properties": {"$ref": {"type": "integer"}, "a": {"const": {"$ref": "x"}}},
        },
        False,
    ],
)
def test_a_file_of_any_draft_is_served_as_2020_12_with_the_same_meaning(project, schema):
    project.write("specs/order.schema.json", json.dumps(schema))
    bundled, ours = field(project, "./order.schema.json")
    theirs = jsonschema.validators.validator_for(schema)(schema)
    assert [ours.is_valid({"x": v}) for v in VALUES] == [theirs.is_valid(v) for v in VALUES]
    assert "$schema" not in bundled


@pytest.mark.parametrize(
    ("spec", "file", "reference"),
    [
        ("specs/demo.yaml", "specs/api.yaml", "./api.yaml"),
        ("specs/demo/spec.yaml", "specs/demo/api.yaml", "api.yaml"),
        ("specs/demo.yaml", "specs/schemas/my api.yml", "schemas/my%20api.yml"),
        ("specs/demo/spec.yaml", "api.yaml", "../../api.yaml"),
    ],
)
def test_only_the_named_part_of_an_api_description_is_taken(project, spec, file, reference):
    project.write(file, API)
    bundled, _ = field(project, f"{reference}#/components/schemas/Order", spec)
    assert bundled == {
        "type": "object",
        "properties": {
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "examples": ["no"]},
            "count": {"type": "integer", "exclusiveMinimum": 0},
        },
    }


def test_a_yaml_file_merges_only_under_an_unquoted_key(project):
    project.write("specs/a.yaml", "properties: {<<: {a: {}}, '<<': {type: string}}")
    assert field(project, "a.yaml")[0] == {"properties": {"a": {}, "<<": {"type": "string"}}}


def test_files_may_refer_to_each_other_and_a_whole_input_may_be_one(project):
    order = {"type": "object", "properties": {"line": {"$ref": "parts/line.json"}}}
    line = {"required": ["n"], "properties": {"order": {"$ref": "../order.json"}}}
    project.write("specs/schemas/order.json", json.dumps(order).encode("utf-16"))
    project.write("specs/schemas/parts/line.json", json.dumps(line).encode("utf-8-sig"))
    project.build((SPEC % "schemas/order.json").replace("{x: Order}", "Order"))
    served = project.json("generated/demo/schemas/act.input.json")
    accepts = jsonschema.Draft202012Validator(served).is_valid
    assert served["type"] == "object"
    assert accepts({"line": {"n": 1, "order": {"line": {"n": 2}}}})
    assert not accepts({"line": {"n": 1, "order": {"line": {}}}})
    assert project.root.name not in json.dumps(served)


def test_parts_that_a_file_reuses_are_not_multiplied(project):
    parts = {
        f"t{n}": {"properties": {name: {"$ref": f"#/$defs/t{n + 1}"} for name in "ab"}}
        for n in range(40)
    }
    project.write("specs/a.json", json.dumps({"$ref": "#/$defs/t0", "$defs": parts | {"t40": {}}}))
    _, ours = field(project, "a.json")
    assert len(json.dumps(ours.schema)) < 20_000


@pytest.mark.parametrize(
    ("reference", "content", "words"),
    [
        ("./b.json", "{}", "cannot read"),
        ("https://example.com/a.json", "{}", "never fetched"),
        ("/a.json", "{}", "not a relative path"),
        (
            "a.json",
            '{"items": {"$ref": "https://example.com/b.json"}}',
            "a.json refers to https://",
        ),
        ("a.json", '{"type": "string",}', "a.json is not JSON"),
        ("a.json", "", "empty"),
        ("a.json", "[]", "has no schema"),
        ("a.json#/nowhere", "{}", "no schema at `#/nowhere`"),
        ("a.json", '{"items": {"$ref": "#/$defs/b"}}', "no schema at `#/$defs/b`"),
        ("a.json", '{"items": {"type": "text"}}', "a.json is not a JSON Schema at `items/type`"),
        ("a.json", '{"properties": ["a"]}', "not a JSON Schema"),
        ("a.json", '{"$ref": "#a", "items": {"$anchor": []}}', "wrong type"),
        ("a.json", '{"items": 5}', "5 stands where a schema should"),
        ("a.json", '{"pattern": "("}', "not a JSON Schema at `pattern`"),
        ("a.json", '{"openapi": "3.1.0"}', "#/components/schemas/NAME"),
        ("a.json", '{"$ref": "a.json"}', "defined as itself"),
        ("a.json", '{"items": {"x-secret": true, "default": "a"}}', "publish a secret"),
    ],
)
def test_a_reference_that_gives_no_schema_is_reported_at_its_line(
    project, reference, content, words
):
    project.write("specs/a.json", content)
    with pytest.raises(SpecError) as raised:
        field(project, reference)
    [problem] = raised.value.diagnostics
    assert (problem.place.file.path.endswith("demo.yaml"), problem.place.line) == (True, 2)
    assert words in f"{problem.message} {problem.fix}"


def test_a_build_warns_of_each_default_that_it_leaves_out(project, build):
    fields = {
        "count": {"type": "integer", "default": "ten"},
        "size": {"$ref": "size.json"},
        "fine": {"type": "integer", "default": 1},
        "pin": {"type": "string", "x-secret": True, "default": 1234},
        "login": {
            "type": "object",
            "properties": {"key": {"type": "string", "secret": True}},
            "default": {"key": 5678},
        },
    }
    project.write("order.json", json.dumps({"type": "object", "properties": fields}))
    project.write("size.json", '{"type": "integer", "minimum": 1, "default": 0}')
    project.write("specs/demo.yaml", SPEC % "../order.json")
    for result in (build(), build("--check")):
        assert result.exit_code == 0
        assert {line for line in result.output.splitlines() if "default" in line} == {
            f"warning: {words} breaks its own schema, and is left out"
            for words in (
                "order.json: the default at `properties/count`",
                "order.json: the default at `properties/login`",
                "order.json: the default at `properties/pin`",
                "size.json: the default",
            )
        }


def test_check_and_watch_follow_a_schema_file(project, build):
    project.write("order.json", '{"type": "string"}')
    project.build(SPEC % "../order.json")
    assert build("--check").exit_code == 0
    project.write("order.json", '{"$ref": "count.json"}')
    assert build("--check").exit_code == 1
    command = [BIN / "codegen", "build", "specs", "--watch"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=project.root, **pipes) as watcher:
        try:
            assert any("cannot read count.json" in line for line in watcher.stdout)
            project.write("count.json", '{"type": "integer"}')
            assert any("changed" in line for line in watcher.stdout)
        finally:
            watcher.send_signal(signal.SIGTERM)
    assert project.json("generated/demo/schemas/act.input.json")["properties"] == {
        "x": {"type": "integer"}
    }
