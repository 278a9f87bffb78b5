import json
import re

import jsonschema
import pytest
from actionspec import Caller
from actionspec.schema import decimals
from actionspec.schema.walk import children, descendants
from actionspec.toolkit import Toolkit
from actionspec.toolkit.strict import ANTHROPIC, strict_schema

from actionspec_codegen.importing.mcp.convert import import_tools
from support.catalogues import CATALOGUES, catalogue

HARD = """
types:
  Node: {fields: {name: {type: string, maxLength: 3}, children?: list<Node>}}
x-open: &open {description: D., caller: anyone, readOnly: true}
actions:
  tree: {<<: *open, input: Node}
  free.form: {<<: *open, input: object}
  parts: {<<: *open, input: {a: any, m: map<integer>, n?: {type: integer, minimum: 2, default: 3}}}
  deep: {<<: *open, input: {x: DEEP}}
  wide: {<<: *open, input: WIDE}
""".replace("DEEP", "{fields: {x: " * 12 + "string" + "}}" * 12).replace(
    "WIDE", json.dumps({f"f{n}?": "string" for n in range(5001)})
)
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
LENGTHS = {"minLength", "maxLength", "minItems", "maxItems"}


def levels(schema):
    own = schema.get("type") in ("object", "array")
    return own + max(
        (levels(child) for _, child in children(schema) if isinstance(child, dict)), default=0
    )


def check_request_limits(tools):
    """What fits Anthropic's limits for a request is strict, and the rest has its served schema."""
    strict = []
    for tool in tools.anthropic_tools(strict=True):
        served = tools.actions[tool["name"]].input
        is_strict = tool.get("strict", False)
        assert tool["input_schema"] == (strict_schema(served, ANTHROPIC) if is_strict else served)
        strict += [tool["input_schema"]] * is_strict
    objects = [s for root in strict for _, s in descendants(root) if "properties" in s]
    fields = [(name in s["required"], f) for s in objects for name, f in s["properties"].items()]
    assert 0 < len(strict) <= 20
    assert sum(not required for required, _ in fields) <= 24
    assert sum("anyOf" in field for _, field in fields) <= 16


def check_rules(tools):
    openai = tools.openai_tools(strict=True)
    anthropic = [
        {"name": name, "strict": True, "input_schema": strict_schema(action.input, ANTHROPIC)}
        for name, action in tools.actions.items()
    ]
    check_request_limits(tools)
    assert len(openai) == len(anthropic) == len(tools.actions)
    for tool in [*openai, *anthropic]:
        root = tool.get("parameters") or tool["input_schema"]
        jsonschema.Draft202012Validator.check_schema(root)
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"])
        assert (tool["strict"], root["type"], "anyOf" in root) == (True, "object", False)
        parts = [schema for _, schema in descendants(root)]
        for schema in parts:
            assert schema.keys() & {"type", "anyOf", "$ref"}
            assert not schema.keys() & {"oneOf", "allOf", "not", "dependentSchemas"}
            if schema.get("type") == "object":
                assert schema["additionalProperties"] is False
                assert "parameters" not in tool or schema["required"] == list(schema["properties"])
        if "parameters" in tool:
            assert levels(root) <= 10
            assert sum(len(schema.get("properties", ())) for schema in parts) <= 5000
        else:
            assert not any(schema.keys() & {"$ref", *BOUNDS, *LENGTHS} for schema in parts)


@pytest.mark.parametrize("name", CATALOGUES)
@pytest.mark.slow
def test_every_catalogue_tool_exports_within_each_modes_rules(project, name):
    tools = Toolkit(
        project.build(import_tools(catalogue(name), name="demo").text.encode()).server()
    )
    assert len(tools.actions) == len(catalogue(name))
    check_rules(tools)


@pytest.mark.anyio
async def test_what_a_mode_cannot_express_is_described_and_still_enforced(project):
    async with Toolkit(project.build(HARD).server()) as tools:
        check_rules(tools)
        schemas = {
            tool["name"]: tool["input_schema"] for tool in tools.anthropic_tools(strict=True)
        }
        assert '"minimum":2' in schemas["parts"]["properties"]["n"]["description"]
        assert '{"$defs":{"Node":{"type":"object"' in schemas["tree"]["description"]

        leaf = {"_json": '{"name": "c"}'}
        for name, arguments, tag in [
            ("parts", {"a": {"_json": "[1]"}, "m": {"_json": '{"k": 1}'}}, "Unimplemented"),
            ("parts", {"a": 1, "m": {"_json": '{"k": "v"}'}}, "InvalidInput"),
            ("parts", {"a": 1, "m": {"_json": "{}"}, "n": 1}, "InvalidInput"),
            ("free_form", {"_json": '{"k": 1}'}, "Unimplemented"),
            (
                "tree",
                {"name": "a", "children": [{"name": "b", "children": [leaf]}]},
                "Unimplemented",
            ),
            ("tree", {"name": "long"}, "InvalidInput"),
        ]:
            jsonschema.validate(arguments, schemas[name])
            assert json.loads((await tools.call(name, arguments)).json)["_tag"] == tag


@pytest.mark.anyio
async def test_a_strict_partial_update_can_leave_a_nullable_field_alone(tracker):
    writer = Caller("ada", ["issues:write"])
    async with Toolkit(tracker) as tools:
        check_rules(tools)
        [update] = [
            t["function"]
            for t in tools.openai_chat_tools(strict=True)
            if "update" in t["function"]["name"]
        ]
        await tools.call("create_issue", {"title": "A"}, caller=writer)
        for assignee, after in [("bob", "bob"), ({"_omit": True}, "bob"), (None, None)]:
            arguments = dict.fromkeys(update["parameters"]["required"]) | {
                "id": 1,
                "assignee": assignee,
            }
            jsonschema.validate(arguments, update["parameters"])
            issue = (await tools.call("update_issue", arguments, caller=writer)).value
            assert (issue.title, issue.assignee) == ("A", after)


def test_without_strict_the_definition_is_the_served_schema(tracker):
    served = [action.input for action in tracker.actions.values() if action.tool]
    assert [tool["input_schema"] for tool in Toolkit(tracker).anthropic_tools()] == served
    assert [tool["parameters"] for tool in Toolkit(tracker).openai_tools()] == served


def test_what_is_past_an_apis_limits_goes_non_strict_and_leaves_room_for_the_next(project):
    inputs = {
        "a_optional": {f"f{n}?": "string" for n in range(25)},
        "b_unions": {f"f{n}": "string | null" for n in range(17)},
        "c_values": {"code": {"enum": [f"v{n}" for n in range(1200)]}},
        "d_long_values": {"code": {"enum": [f"v{n:060}" for n in range(300)]}},
    } | {f"plain{n:02}": {"id": "integer"} for n in range(19)}
    keys = {"description": "D.", "caller": "anyone", "readOnly": True}
    actions = {name: keys | {"input": fields} for name, fields in inputs.items()}
    tools = Toolkit(project.build(json.dumps({"actions": actions})).server())
    anthropic = [t["name"] for t in tools.anthropic_tools(strict=True) if "strict" not in t]
    assert anthropic == ["a_optional", "b_unions", "plain18"]
    openai = {
        t["name"]: t["parameters"] for t in tools.openai_tools(strict=True) if not t["strict"]
    }
    assert openai == {name: tools.actions[name].input for name in ("c_values", "d_long_values")}
    chat = [tool["function"]["strict"] for tool in tools.openai_chat_tools(strict=True)]
    assert chat.count(False) == 2


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [
        ("^[a-z]{1,64}$", True),
        ("^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{12}$", True),
        ("^[a-z]{1,4096}$", False),
        ("^[a-z]{500,}$", False),
        ("^([a-z]{1,63}[.]){1,20}$", False),
    ],
)
def test_a_pattern_with_a_large_range_moves_to_the_description_for_anthropic(pattern, kept):
    schema = {"type": "object", "properties": {"a": {"type": "string", "pattern": pattern}}}
    field = strict_schema(schema, ANTHROPIC)["properties"]["a"]
    assert ("pattern" in field, pattern in field.get("description", "")) == (kept, not kept)


def test_the_bounds_of_a_decimal_go_into_its_description():
    schema = {"type": "object", "properties": {"a": decimals.schema_of({"maximum": "50"})}}
    assert '"maximum":"50"' in strict_schema(schema, ANTHROPIC)["properties"]["a"]["description"]
