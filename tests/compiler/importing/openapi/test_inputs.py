"""What the parameters and bodies of an API description become in a spec."""

import pytest

from support.catalogues import judge
from support.descriptions import (
    TEXT,
    WHOLE,
    Result,
    content,
    operation,
    posted,
    record,
    ref,
)


def test_inputs_keep_their_rules_and_describe_their_defaults():
    fields = {
        "size": WHOLE | {"format": "int32", "minimum": 0, "exclusiveMinimum": True, "default": 5},
        "kinds": {"type": "array", "items": TEXT, "enum": ["a", "b"]},
        "code": TEXT | {"enum": [1, None], "nullable": True},
        "mode": {"oneOf": [{"const": 1, "title": "Fast"}, {"const": 2, "title": "Safe"}]},
        "api_key": TEXT | {"example": "sk-1"},
        "page_token": TEXT,
        "login": record(password=TEXT),
        "never": {"enum": []},
    }
    result = posted(record(**fields))
    assert result.actions["a"]["input"] == {
        "size?": {"type": "integer", "exclusiveMinimum": 0, "description": "Default: 5."},
        "kinds?": {"type": "list", "items": {"enum": ["a", "b"]}},
        "code?": {"enum": ["1", None], "nullable": True},
        "mode?": {"enum": [1, 2], "description": "1: Fast\n2: Safe"},
        "api_key?": {"type": "string", "secret": True},
        "page_token?": "string",
        "login?": {"fields": {"password?": {"type": "string", "secret": True}}},
    }
    assert result.notes == ("a: body/never: dropped, since no value fits it",)


@pytest.mark.parametrize(
    "body",
    [
        {"type": "object", "additionalProperties": TEXT},
        {"oneOf": [record(a=TEXT) | {"required": ["a"]}, record(b=TEXT) | {"required": ["b"]}]},
        record(a=TEXT, b=TEXT) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    ],
)
def test_a_body_that_cannot_be_flat_is_one_field(body):
    action = posted(body).actions["a"]
    assert ([key.rstrip("?") for key in action["input"]], action["http"]["body"]) == (
        ["body"],
        "{body}",
    )


def test_a_component_that_differs_in_requests_and_answers_is_two_types():
    pet = record(id=WHOLE | {"readOnly": True}, name=TEXT) | {"required": ["id", "name"]}
    paths = {"/a": {"post": operation("a", body=record(pet=ref("pet")), answer=ref("pet"))}}
    assert Result(paths, {"pet": pet}).types == {
        "Pet": {"fields": {"id?": "integer", "name?": "string"}},
        "PetInput": {"fields": {"name": "string"}},
    }


def test_no_example_or_default_of_a_secret_is_kept():
    shown = {"example": "hunter2", "default": "hunter2"}
    schemas = {"Word": TEXT | shown, "Hook": record(secret=ref("Word"))}
    hooks = {"type": "array", "items": ref("Hook"), "example": [{"secret": "hunter2"}]}
    body = record(hooks=hooks, password=TEXT | shown | {"nullable": True})
    query = [{"name": "api_key", "in": "query", "schema": ref("Word")}]
    result = Result({"/a": {"post": operation("a", body=body, parameters=query)}}, schemas)
    assert (result.text.count("secret: true"), "hunter2" in result.text) == (4, False)


@pytest.mark.parametrize(
    "field",
    [
        ref("Word") | {"nullable": True},
        {"allOf": [ref("Word")], "nullable": True},
        {"allOf": [ref("Word"), {"nullable": True}]},
        {"enum": ["now", None], "type": "string", "format": "date-time"},
    ],
)
def test_each_way_to_say_nullable_takes_null(field):
    takes = judge(posted(record(a=field), schemas={"Word": TEXT}).input("a"))
    assert [takes({"a": value}) for value in (None, "now", 1)] == [True, True, False]


def test_a_form_that_is_described_as_text_or_as_one_file_can_be_sent():
    form = "application/x-www-form-urlencoded"
    bodies = {
        "a": content(TEXT, form),
        "b": content(TEXT | {"format": "binary"}, "multipart/form-data"),
    }
    paths = {f"/{n}": {"post": operation(n, requestBody=body)} for n, body in bodies.items()}
    text, file = (action["http"] for action in Result(paths).actions.values())
    assert (text["encoding"], text["headers"]) == ("text", {"Content-Type": form})
    assert (file["encoding"], file["body"]["file"]["style"]) == ("multipart", "file")


def test_a_carelessly_typed_parameter_is_read_as_meant_or_named_in_a_note():
    parameters = [
        {"name": "top", "in": "Query ", "schema": {"type": "Integer ", "maximum": "10"}},
        {"name": "lost", "in": "qeury", "schema": TEXT},
        {"name": "odd", "in": "query", "schema": {"type": "strnig"}},
    ]
    result = Result({"/a": {"get": operation("a", parameters=parameters)}})
    top = {"type": "integer", "maximum": 10}
    assert result.actions["a"]["input"] == {"top?": top, "odd?": "any"}
    assert result.notes == (
        "`type: strnig` is unknown, so what has it takes any value",
        "a: lost: ignored, since its `in` is missing or unknown",
    )


@pytest.mark.parametrize("key", ["allOf", "anyOf", "oneOf"])
def test_types_that_double_at_each_level_do_not_stop_the_import(key):
    schemas = {"A30": record(a=TEXT), "B30": record(b=TEXT)}
    for level in range(30):
        members = [ref(f"A{level + 1}"), ref(f"B{level + 1}")]
        schemas |= {f"A{level}": {key: members}, f"B{level}": {key: members[::-1]}}
    doubling = operation("a", body=ref("A0"), answer=ref("A0"))
    assert "b" in Result({"/a": {"post": doubling, "get": operation("b")}}, schemas).actions


def test_a_name_that_is_not_ascii_moves_into_the_description():
    action = posted(record(名前=TEXT, año=WHOLE | {"description": "The year."})).actions["a"]
    assert action["input"] == {
        "MingQian?": {"type": "string", "description": "名前"},
        "ano?": {"type": "integer", "description": "año. The year."},
    }
    assert action["http"]["body"] == {"名前": "{MingQian}", "año": "{ano}"}


def test_all_of_is_read_as_inheritance():
    base = record(name=TEXT, size=TEXT) | {"additionalProperties": False}
    child = record(age=WHOLE, size=WHOLE) | {"allOf": [ref("Base")], "additionalProperties": False}
    result = posted(child, schemas={"Base": base})
    assert result.actions["a"]["input"] == {
        "name?": "string",
        "size?": "integer",
        "age?": "integer",
    }
    assert result.notes == ()


def test_a_members_tag_is_its_mapping_or_its_own_value_or_its_name():
    schemas = {
        "Mapped": {"allOf": [record(kind={"enum": ["stale"]})]},
        "Own": record(kind={"anyOf": [{"const": "own"}]}) | {"required": ["kind"]},
        "Named": {"allOf": [record(kind=TEXT)]},
    }
    hint = {"propertyName": "kind", "mapping": {"mapped": "Mapped"}}
    body = {"oneOf": list(map(ref, schemas)), "discriminator": hint}
    takes = judge(Result({"/a": {"post": operation("a", body=body)}}, schemas).input("a"))
    tags = ["mapped", "stale", "Mapped", "own", "Own", "Named", "named"]
    assert [tag for tag in tags if takes({"kind": tag})] == ["mapped", "own", "Named"]
    assert not takes({})


def test_an_enum_that_contradicts_its_type_loses_neither():
    takes = judge(posted(record(a=WHOLE | {"enum": ["Red"]})).input("a"))
    assert [takes({"a": value}) for value in (1, "Red", "Blue")] == [True, True, False]


def test_a_body_is_required_if_each_of_its_members_needs_a_field():
    members = [record(**{name: TEXT}) | {"required": [name]} for name in ("name", "names")]
    assert list(posted({"oneOf": members}).actions["a"]["input"]) == ["body"]


@pytest.mark.parametrize(
    ("path", "keys", "sent"),
    [
        ("/{p}", {}, "/{p}"),
        ("/{+p}", {}, "/{+p}"),
        ("/{p:path}", {}, "/{+p}"),
        ("/{p}", {"x-ms-skip-url-encoding": True}, "/{+p}"),
    ],
)
def test_a_path_value_fills_several_segments_only_where_the_document_says_so(path, keys, sent):
    parameters = [{"name": "p", "in": "path", "schema": TEXT} | keys]
    result = Result({path: {"get": operation("a", parameters=parameters)}})
    assert result.actions["a"]["http"]["request"] == f"GET {sent}"
