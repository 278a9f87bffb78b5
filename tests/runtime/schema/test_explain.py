import tracemalloc

import pytest
from actionspec.schema.explain import MAX_COUNTED, Reporter
from actionspec.schema.node import SchemaNode

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}


def closed(**fields):
    rules = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **rules}


def list_of(items):
    return {"type": "array", "items": items}


PET = {
    "anyOf": [
        closed(kind={"enum": ["cat"]}, name=TEXT, age=INTEGER, lives=INTEGER),
        closed(kind={"enum": ["dog"]}, name=TEXT, age=INTEGER),
    ]
}
EITHER = [{"required": ["a"]}, {"required": ["b"]}]


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (
            PET,
            {"knd": "cat", "name": 1, "lives": 9},
            {
                ("kind",): 'is required, and must be one of "cat", "dog"',
                ("age",): "is required",
                ("knd",): "did you mean `kind`?",
                ("name",): "must be a string",
            },
        ),
        ({"anyOf": [list_of(TEXT), list_of(INTEGER)]}, [1, 2, None], {(2,): "must be an integer"}),
        (
            {"anyOf": [closed(a=TEXT), {"type": "object", "additionalProperties": INTEGER}]},
            {"a": 1, "b": 2, "c": None},
            {("c",): "must be an integer"},
        ),
        ({"anyOf": [{"enum": ["a", "b"]}, INTEGER]}, True, {(): 'one of "a", "b" or an integer'}),
        ({"maxLength": 1, "anyOf": [{"pattern": "^a"}, INTEGER]}, "ab", {(): "at most 1"}),
        ({"propertyNames": {"maxLength": 2}}, {"long": 1}, {("long",): "is a key that must have"}),
        ({"properties": {}, "anyOf": EITHER}, {}, {(): "`a` is required, or `b` is required"}),
        ({"properties": {}, "oneOf": EITHER}, {"a": 1, "b": 1}, {(): "fits several"}),
        (
            {"allOf": [closed(name=TEXT)]},
            {"name": "", "nam": ""},
            {("nam",): "did you mean `name`?"},
        ),
        (
            closed() | {"patternProperties": {"^x": INTEGER}},
            {"x": "", "y": 1},
            {("x",): "must be an integer", ("y",): "any that matches ^x"},
        ),
        ({"if": {"required": ["a"]}, "then": EITHER[1]}, {"a": 1}, {("b",): "is required"}),
        ({"dependentSchemas": {"a": EITHER[1]}}, {"a": 1}, {("b",): "is required"}),
        (
            {"prefixItems": [TEXT], "items": False},
            [1, 2],
            {(0,): "must be a string", (1,): "is not allowed here"},
        ),
        (
            {"items": TEXT, "contains": {"const": "a"}, "minContains": 2},
            ["a", 1],
            {(1,): "must be a string", (): "minContains"},
        ),
    ],
)
def test_every_problem_is_named_where_it_is(schema, value, expected):
    issues, _ = Reporter(SchemaNode(schema)).issues(value)
    assert [tuple(issue["path"]) for issue in issues] == list(expected)
    for issue, words in zip(issues, expected.values(), strict=True):
        assert words in issue["message"]


@pytest.mark.parametrize(
    "schema",
    [
        {"prefixItems": [TEXT], "items": TEXT},
        {"allOf": [list_of(TEXT)]},
        {"if": True, "then": list_of(TEXT)},
    ],
)
def test_problems_past_the_count_are_never_built(schema):
    value = [0] * 200_000
    tracemalloc.start()
    _, more = Reporter(SchemaNode(schema)).issues(value)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert more == MAX_COUNTED
    assert peak < 1_000_000


def test_the_forms_of_a_recursive_type_are_listed_once():
    form = {"properties": {"next": {"$ref": "#"}}}
    schema = {"type": "object", "properties": {}, "anyOf": [form, form | {"minProperties": 1}]}
    value = 0
    for _ in range(60):
        value = {"next": value}
    issues, _ = Reporter(SchemaNode(schema)).issues(value)
    assert issues == [{"path": [], "message": "`next` must fit one of its forms"}]


def messages(schema, value):
    return {tuple(i["path"]): i["message"] for i in Reporter(SchemaNode(schema)).issues(value)[0]}


def test_an_empty_string_in_an_optional_field_is_told_to_leave_the_key_out():
    day = {"type": "string", "format": "date"}
    schema = {"properties": {"since": day, "until": day, "page": INTEGER}, "required": ["until"]}
    assert messages(schema, {"since": "", "until": "", "page": ""}) == {
        (
            "since",
        ): "must be a date, such as 2026-01-31; if you have no value for it, leave the key out",
        ("until",): "must be a date, such as 2026-01-31",
        (
            "page",
        ): "must be an integer, not a string; if you have no value for it, leave the key out",
    }


def test_a_key_inside_a_secret_is_named_only_if_the_schema_declares_it():
    schema = closed(login=closed(user=TEXT) | {"x-secret": True})
    found = messages(schema, {"login": {"user": 1, "hunter2": 1}})
    assert list(found) == [("login", "user"), ("login", "***")]


@pytest.mark.parametrize(
    ("format", "value", "cause"),
    [
        ("time", "09:30:00", "an offset, such as 09:30:00Z"),
        ("duration", "15s", "PT30S"),
        ("uri", "example.com/a", "with a scheme"),
        ("uri", "https://example.com/a b", "spaces and non-ASCII characters percent-encoded"),
        ("uri-reference", "/café", "non-ASCII characters percent-encoded"),
    ],
)
def test_a_format_says_what_it_demands(format, value, cause):
    assert cause in messages(TEXT | {"format": format}, value)[()]


def test_a_missing_object_that_declares_no_field_is_said_to_take_an_empty_one():
    bare = {"type": "object"}
    schema = closed(body={"$ref": "#/$defs/Empty"}, full=bare | {"minProperties": 1}, any={})
    assert messages(schema | {"$defs": {"Empty": bare}}, {}) == {
        ("body",): "is required, and may be {}",
        ("full",): "is required",
        ("any",): "is required",
    }
