"""`openapi.json`, as a generator of clients reads it."""

import json

import pytest
from openapi_spec_validator import validate

from actionspec_codegen.render import render
from support.node import node, npm_package
from support.project import spec_of

SPEC = """
settings: {mode: Mode}
types:
  Mode: {enum: [fast, safe]}
  Order: {fields: {id: integer, extra: object, "parent?": Order}}
  Receipt: {fields: {id: integer}}
  Timeout: integer
errors:
  Order: {message: No., fields: {order: Order}}
actions:
  save:
    description: Save.
    caller: anyone
    readOnly: false
    input: {order: Order, wait: {type: Timeout, maximum: 5}}
    success: list<Receipt>
    errors: [Order]
"""


def test_each_type_in_use_is_a_component_and_leaves_an_error_its_name():
    document = json.loads(render(spec_of(SPEC)).generated["openapi.json"])
    validate(document)
    schemas, at = document["components"]["schemas"], "#/components/schemas/"
    assert schemas["save.output"] == {"type": "array", "items": {"$ref": at + "Receipt"}}
    assert schemas["save.input"]["properties"] == {
        "order": {"$ref": at + "type-Order"},
        "wait": {"$ref": at + "type-Timeout", "maximum": 5},
    }
    assert schemas["type-Order"]["properties"]["extra"]["additionalProperties"] is True
    assert "_tag" in schemas["Order"]["properties"] and "Mode" not in schemas


@pytest.mark.slow
def test_a_typescript_program_that_sends_an_object_compiles(project):
    project.build(SPEC)
    generator = npm_package("openapi-typescript") / "bin/cli.js"
    made = project.run(node(), generator, "generated/demo/openapi.json", "-o", "api.ts")
    assert made.returncode == 0, made.stderr
    program = """
    import type { components } from "./api";
    type Schemas = components["schemas"];
    export const input: Schemas["save.input"] = { order: { id: 1, extra: { a: [1] } }, wait: 1 };
    export const receipt: Schemas["Receipt"] = { id: 1 };
    """
    project.write("main.ts", program)
    tsc = npm_package("typescript") / "bin/tsc"
    compiled = project.run(node(), tsc, "--strict", "--noEmit", "main.ts")
    assert compiled.returncode == 0, compiled.stdout
