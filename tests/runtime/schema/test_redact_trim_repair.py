"""What is done to a value by its schema: masking, trimming and repairing."""

import pytest
from actionspec.schema.node import SchemaNode
from actionspec.schema.redact import redact_fields, secret_texts
from actionspec.schema.rewrite import repaired, trimmed
from actionspec.spelling import names_a_credential

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
SECRET = TEXT | {"x-secret": True}


def closed(*required, **fields):
    rules = {"required": list(required), "additionalProperties": False}
    return {"type": "object", "properties": fields, **rules}


def tagged(tag, **fields):
    return closed("kind", kind={"enum": [tag]}, **fields)


def chain(depth, end, **beside):
    for _ in range(depth):
        end = {"next": end, **beside}
    return end


TWO_WAYS_DOWN = {"anyOf": [closed(name, next={"$ref": "#"}, **{name: INTEGER}) for name in "ab"]}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (closed(a=SECRET, b=TEXT), {"a": "s", "b": "s"}, {"a": "***", "b": "s"}),
        ({"items": {"format": "password"}}, ["s", 1], ["***", "***"]),
        ({"prefixItems": [TEXT], "items": SECRET}, ["a", "s"], ["a", "***"]),
        ({"additionalProperties": SECRET}, {"k": "s"}, {"k": "***"}),
        ({"patternProperties": {"^x": SECRET}}, {"x": "s", "y": "t"}, {"x": "***", "y": "t"}),
        ({"allOf": [closed(a=TEXT)], "unevaluatedProperties": SECRET}, {"a": "t"}, {"a": "t"}),
        ({"unevaluatedProperties": SECRET}, {"a": "s"}, {"a": "***"}),
        ({"if": {}, "then": closed(a=SECRET)}, {"a": "s"}, {"a": "***"}),
        (closed(a=SECRET, next={"$ref": "#"}), chain(2, {"a": "s"}), chain(2, {"a": "***"})),
        ({"items": {"$ref": "#s"}, "$defs": {"S": SECRET | {"$anchor": "s"}}}, ["s"], ["***"]),
        (
            {
                "allOf": [{"$id": "https://example.com/a", "items": {"$ref": "b#/$defs/S"}}],
                "$defs": {"B": {"$id": "https://example.com/b", "$defs": {"S": SECRET}}},
            },
            ["s"],
            ["***"],
        ),
        (
            {"items": {"anyOf": [tagged("key", v=SECRET), tagged("name", v=TEXT)]}},
            [{"kind": "key", "v": "s"}, {"kind": "name", "v": "t"}, {"kind": "?", "v": "s"}],
            [{"kind": "key", "v": "***"}, {"kind": "name", "v": "t"}, {"kind": "?", "v": "***"}],
        ),
    ],
)
def test_a_secret_is_masked_wherever_its_schema_puts_it(schema, value, expected):
    assert redact_fields(SchemaNode(schema), value) == expected


def test_the_texts_of_a_secret_are_its_strings_and_numbers():
    schema = closed(login={"x-secret": True}, note=TEXT)
    secrets = secret_texts(
        SchemaNode(schema), {"login": {"pw": 'é "x"/y', "pin": [12]}, "note": "hi"}
    )
    assert secrets == {'é "x"/y', "12"}


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        (
            {"items": closed(a=closed(b=TEXT))},
            [{"a": {"b": "", "c": 1}, "d": 1}],
            [{"a": {"b": ""}}],
        ),
        (closed("r", r=TEXT, o=TEXT, n={}), dict.fromkeys("ron"), {"r": None, "n": None}),
        ({"properties": {"a": closed()}}, {"a": {"x": 1}, "b": {"x": 1}}, {"a": {}, "b": {"x": 1}}),
        ({"additionalProperties": closed(a=TEXT)}, {"k": {"a": "", "b": 1}}, {"k": {"a": ""}}),
        ({"anyOf": [closed(a=TEXT), {"type": "null"}]}, {"a": "", "b": 1}, {"a": ""}),
        (
            {"anyOf": [closed(a=TEXT), closed(a=TEXT, b=TEXT)]},
            dict.fromkeys("abc", ""),
            {"a": "", "b": ""},
        ),
        ({"anyOf": [closed(a=TEXT), closed(a=TEXT, b=TEXT)]}, {"a": "", "b": 1}, {"a": ""}),
        (
            {"anyOf": [tagged("cat", lives=INTEGER), tagged("dog", bark=TEXT, age=INTEGER)]},
            {"kind": "cat", "lives": "?", "bark": "", "age": 1},
            {"kind": "cat", "lives": "?"},
        ),
        (
            {"allOf": [{"properties": {"a": TEXT}}], "unevaluatedProperties": False},
            {"a": "", "b": 1},
            {"a": ""},
        ),
        (TWO_WAYS_DOWN, chain(60, {"b": 1}, b=1, c=1), chain(60, {"b": 1}, b=1)),
    ],
)
def test_a_record_is_trimmed_to_what_its_schema_declares(schema, value, expected):
    assert trimmed(SchemaNode(schema), value) == expected


QUERY = closed(
    "id",
    id=INTEGER,
    text=TEXT,
    since=TEXT | {"format": "date"},
    filter=closed(tags={"type": "array", "items": INTEGER}),
    either={"anyOf": [INTEGER, TEXT]},
)


@pytest.mark.parametrize(
    ("sent", "as_write", "as_read"),
    [
        ({"id": "5", "text": "5", "either": "5"}, {"id": 5, "text": "5", "either": "5"}, None),
        (
            {"id": 1, "filter": '{"tags": "[1, \\"2\\"]"}'},
            {"id": 1, "filter": {"tags": [1, 2]}},
            None,
        ),
        ({"id": "1.5", "filter": '{"other": 1}'}, None, None),
        ({"id": 1, "since": "", "text": "", "filter": None}, None, {"id": 1, "text": ""}),
        ({"id": None, "unknown": None}, None, None),
    ],
)
def test_only_what_would_be_refused_is_repaired(sent, as_write, as_read):
    assert repaired(SchemaNode(QUERY), sent, read_only=False) == (as_write or sent)
    assert repaired(SchemaNode(QUERY), sent, read_only=True) == (as_read or as_write or sent)


def test_a_deep_union_is_repaired_at_its_end():
    sent = chain(60, {"b": "1"}, b=1)
    assert repaired(SchemaNode(TWO_WAYS_DOWN), sent, read_only=False) == chain(60, {"b": 1}, b=1)


def test_a_credential_is_told_from_a_cursor_by_its_name():
    credentials = ["password", "newPassword", "client_secret", "X-API-Key", "accessToken", "token"]
    others = ["page_token", "nextToken", "sort_key", "token_id", "secret_name", "key", "max_tokens"]
    assert list(filter(names_a_credential, credentials + others)) == credentials
