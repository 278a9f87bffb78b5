import json

import pytest
from actionspec.schema.samples.values import samples
from jsonschema import Draft202012Validator

from support.catalogues import CATALOGUES, catalogue

TREE = {
    "$ref": "#/$defs/Tree",
    "$defs": {
        "Tree": {
            "anyOf": [
                {
                    "type": "object",
                    "properties": {"a": {"$ref": "#/$defs/Tree"}, "b": {"$ref": "#/$defs/Tree"}},
                    "required": ["a", "b"],
                },
                {"type": "array", "items": {"type": "integer"}, "minItems": 1},
            ]
        }
    },
}
FORMATS = ["date", "date-time", "time", "duration", "uuid", "uri", "email", "ipv4", "ipv6"]


@pytest.mark.parametrize(
    "schema",
    [
        TREE,
        *({"type": "string", "format": name} for name in FORMATS),
        {"type": "string", "format": "uri", "minLength": 40},
        {"type": "string", "pattern": r"^[A-Z]{2,5}-\d+$", "minLength": 9},
        {"type": "string", "pattern": r"^(?=.*[A-Z])(?=.*\d).{8,}$"},
        {"type": "string", "pattern": r"^(a+)-\1$", "examples": ["aa-aa"]},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.0001},
        {"type": "integer", "minimum": 100, "multipleOf": 7},
        {"type": "array", "items": {"type": "string"}, "minItems": 30, "uniqueItems": True},
        {"type": "array", "prefixItems": [{"const": 1}, {"type": "null"}], "minItems": 2},
        {"type": "array", "contains": {"const": 7}},
        {"type": "object", "minProperties": 2, "propertyNames": {"pattern": "^[A-Z]+$"}},
        {"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        {"type": "object", "required": ["a"], "dependentRequired": {"a": ["b"]}},
        {"allOf": [{"$id": "urn:x", "$ref": "#a", "$defs": {"a": {"$anchor": "a", "const": 9}}}]},
    ],
    ids=json.dumps,
)
def test_samples_exist_fit_and_repeat(schema):
    found = list(samples(schema))
    assert found
    assert all(map(Draft202012Validator(schema).is_valid, found))
    assert found == list(samples(schema))


def test_the_smallest_comes_first_and_then_every_field_value_and_bound():
    fields = {"n": {"type": "integer", "minimum": 3, "maximum": 9}, "e": {"enum": ["a", "b"]}}
    found = list(samples({"type": "object", "properties": fields, "required": ["n"]}))
    assert found[0] == {"n": 3}
    assert all(v in found for v in ({"n": 9}, {"n": 3, "e": "a"}, {"n": 3, "e": "b"}))


@pytest.mark.parametrize(
    "schema",
    [
        {"not": {}},
        {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        {"type": "string", "minLength": 10**12},
        {"type": "array", "minItems": 10**12},
    ],
)
def test_a_schema_with_no_value_of_a_sane_size_has_no_samples(schema):
    assert list(samples(schema)) == []


@pytest.mark.parametrize("name", CATALOGUES)
def test_every_real_input_has_a_sample(name):
    for tool in catalogue(name):
        schema = tool["inputSchema"]
        assert Draft202012Validator(schema).is_valid(next(samples(schema))), tool["name"]
