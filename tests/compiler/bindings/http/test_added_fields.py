"""Where `selectFields` and `lenient` put `_fields` and `_notes`."""

import pytest
from actionspec.schema.node import SchemaNode

from actionspec_codegen.render import render
from actionspec_codegen.review.lint import lint
from actionspec_codegen.review.sides import of_spec
from support.project import spec_of

READ = "description: Acts., caller: authenticated, readOnly: true"
WRITE = READ.replace("true", "false")
SPEC = f"""
upstreams:
  api: {{url: "https://api.example", lenient: true, selectFields: true}}
types:
  Ref: {{fields: {{id: integer}}}}
  Node: {{fields: {{"next?": Node}}}}
  Cat: {{fields: {{kind: {{enum: [cat]}}}}}}
  Dog: {{fields: {{kind: {{enum: [dog]}}}}}}
  Made: {{fields: {{id: integer}}}}
  Tree: list<Tree | Cat>
  Pet: {{union: [Cat, Dog], by: kind}}
actions:
  named: {{{READ}, input: Ref, success: Node, http: {{request: GET /a, query: [id]}}}}
  write: {{{WRITE}, input: {{id: integer}}, success: Node | null, http: {{request: PUT /a, body: [id]}}}}
  union: {{{READ}, input: Pet, success: Pet, http: {{request: GET /a, query: [kind]}}}}
  list: {{{READ}, success: list<Cat>, http: {{request: GET /a}}}}
  tree: {{{READ}, success: Tree, http: {{request: GET /a}}}}
  make: {{{WRITE}, success: Made, http: {{request: POST /a}}}}
  map: {{{READ}, success: map<integer>, http: {{request: GET /a}}}}
  text: {{{READ}, success: text, http: {{request: GET /a}}}}
  own:
    {{{READ}, input: {{_fields: string}}, success: {{_notes: string}}, http: {{request: GET /a, query: [_fields]}}}}
"""


@pytest.fixture(scope="module")
def spec():
    return spec_of(SPEC)


@pytest.mark.parametrize(
    ("name", "arguments", "selects", "result", "notes"),
    [
        ("named", {"id": 1}, True, {}, True),
        ("write", {"id": 1}, False, {}, True),
        ("union", {"kind": "cat"}, True, {"kind": "dog"}, True),
        ("list", {}, True, {}, False),
        ("map", {}, True, {"a": 1}, True),
        ("text", {}, False, {}, False),
        ("own", {}, False, {}, False),
    ],
)
def test_the_contract_takes_them_where_they_can_work(spec, name, arguments, selects, result, notes):
    action = spec.contract.actions[name]
    assert SchemaNode(action.input).accepts(arguments | {"_fields": ["a"]}) == selects
    assert SchemaNode(action.output).accepts(result | {"_notes": ["A."]}) == notes


def test_a_named_success_keeps_its_class_and_a_named_input_is_left_alone(spec):
    assert "-> models.Node:" in render(spec).generated["client.py"]
    assert list(spec.declared.types["Ref"]["properties"]) == ["id"]


def test_only_the_success_of_a_write_loses_its_required_fields(spec):
    assert SchemaNode(spec.contract.actions["make"].output).accepts({"_notes": ["A."]})
    assert spec.declared.types["Made"]["required"] == ["id"]


def test_lint_names_no_copied_type_as_unused(spec):
    assert "unused-type" not in [found.rule.id for found in lint([of_spec(spec)]).findings]


@pytest.mark.slow
def test_the_generated_code_passes_ruff_and_mypy(project):
    assert project.build(SPEC).complaints() == ""
