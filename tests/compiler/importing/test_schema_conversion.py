"""What each construct of JSON Schema becomes in a spec."""

import textwrap

import pytest
import yaml
from actionspec.schema.validate import validator

from actionspec_codegen.importing.mcp.convert import import_tools
from actionspec_codegen.sources.errors import SourceError
from support.project import spec_of

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def tool(schema, name="t", **more):
    return {"name": name, "description": "T.", "inputSchema": schema} | more


class Result:
    def __init__(self, *tools):
        imported = import_tools(tools, name="demo")
        self.text, self.notes = imported.text, imported.notes
        document = yaml.safe_load(self.text)
        self.types, self.actions = document.get("types", {}), document["actions"]
        self.input = next(iter(self.actions.values())).get("input")
        self.contract = spec_of(self.text).contract
        self.accepts = validator(next(iter(self.contract.actions.values())).input).is_valid


def test_a_spec_reads_as_a_person_would_write_it():
    state = {"title": "State", "type": "string", "enum": ["open", "NO"]}
    fields = {
        "repo_name": {"type": "string", "title": "Repo Name"},
        "state": {"$ref": "#/$defs/State"},
        "limit": {"type": "integer", "maximum": 100, "default": 20},
        "since": {"anyOf": [{"type": "string", "format": "date-time"}, NULL]},
        "text": {"type": "string", "description": "Words to look for. " * 5 + "Case is ignored."},
    }
    schema = {"type": "object", "title": "searchArguments", "properties": fields}
    schema |= {"required": ["repo_name"], "$defs": {"State": state}}
    hints = {"readOnlyHint": True, "title": "Search"}
    result = Result(tool(schema, "search", description="Find.\n\nFast.", annotations=hints))
    assert result.notes == ()
    assert result.text.partition("\n\n")[2] == textwrap.dedent("""\
        server:
          name: demo

        types:
          State: {enum: [open, "NO"]}

        actions:
          search:
            title: Search
            description: |-
              Find.

              Fast.
            caller: authenticated
            readOnly: true
            input:
              repo_name: string
              state?: State
              limit: {type: integer, maximum: 100, default: 20}
              since?: datetime | null
              text?:
                type: string
                description: >-
                  Words to look for. Words to look for. Words to look for. Words to look for. Words to look
                  for. Case is ignored.
            success: any
        """)


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        (True, "any"),
        ({"type": "array"}, "list<any>"),
        ({"type": "object", "properties": {}}, "object"),
        ({"type": "object", "additionalProperties": WHOLE, "propertyNames": TEXT}, "map<integer>"),
        ({"type": ["array", "null"], "items": TEXT}, "list<string> | null"),
        ({"oneOf": [TEXT, WHOLE]}, "string | integer"),
        ({"type": "STRING", "format": "uuid"}, "uuid"),
        ({"type": "integer", "format": "int64"}, {"type": "integer", "format": "int64"}),
        ({"const": 1.0}, {"enum": [1]}),
        ({"enum": ["a", "a", 1, True]}, {"enum": ["a", 1, True]}),
        ({"anyOf": [{"const": "a"}, {"const": "b"}]}, {"enum": ["a", "b"]}),
        ({"enum": []}, {"schema": False}),
        ({"allOf": [TEXT], "description": "It."}, {"type": "string", "description": "It."}),
        ({"allOf": [WHOLE | {"minimum": 1}, {"minimum": 3}]}, WHOLE | {"minimum": 3}),
        (WHOLE | {"minimum": 1, "exclusiveMinimum": True}, WHOLE | {"exclusiveMinimum": 1}),
        ({"type": ["string", "null"], "minLength": 1}, TEXT | {"minLength": 1, "nullable": True}),
        (
            record(a=TEXT) | {"additionalProperties": True},
            {"open": True, "fields": {"a": "string"}},
        ),
        (record(a=TEXT) | {"unevaluatedProperties": False}, {"fields": {"a": "string"}}),
        ({"type": "object", "required": ["a"]}, {"open": True, "fields": {"a": "any"}}),
        (
            {
                "type": "array",
                "items": {"type": "array", "items": [TEXT], "additionalItems": False},
            },
            {
                "type": "list",
                "items": {"schema": {"type": "array", "prefixItems": [TEXT], "items": False}},
            },
        ),
        (
            {"oneOf": [WHOLE, {"type": "number"}]},
            {"schema": {"oneOf": [WHOLE, {"type": "number"}]}},
        ),
        (
            {"oneOf": [record(a=TEXT), record(b=TEXT)]},
            {"union": [{"fields": {"a": "string"}}, {"fields": {"b": "string"}}]},
        ),
    ],
)
def test_a_field_takes_its_shortest_exact_form(schema, written):
    result = Result(tool(record(x=schema)))
    assert (result.input, result.notes) == ({"x": written}, ())


@pytest.mark.parametrize(
    ("schema", "written", "said"),
    [
        (TEXT | {"default": None}, "string", "dropped the default null"),
        (TEXT | {"default": "a"}, "string", "the field is required"),
        (TEXT | {"examples": [1, "a"]}, TEXT | {"examples": ["a"]}, "dropped the example 1"),
        (TEXT | {"pattern": "("}, "string", "does not compile"),
        *(
            (TEXT | {"pattern": given}, TEXT | {"pattern": meant}, "validators agree")
            for given, meant in [
                (r"^[\w-.a-z]{2}$", r"^[\w\-.a-z]{2}$"),
                (r"[\d-a-z]", r"[\d\-a\-z]"),
                ("^/users/{id}$", r"^/users/\{id\}$"),
                (r"^\<a\>\\<$", r"^<a>\\<$"),
            ]
        ),
        (TEXT | {"format": "datetime"}, "string", "write `date-time`"),
        (TEXT | {"nullable": True}, "string", "OpenAPI's `nullable`"),
        (TEXT | {"x-media": "image"}, "string", "dropped `x-media`"),
        (TEXT | {"minimum": 1}, "string", "says nothing about string"),
        (TEXT | {"enum": ["a", None]}, {"enum": ["a"]}, "dropped null from `enum`"),
        (WHOLE | {"maximum": float("inf")}, "integer", "dropped `maximum`"),
        ({"type": "int"}, "any", "dropped `type`"),
        ({"$ref": "#/$defs/Gone"}, "any", "#/$defs/Gone is not in this schema"),
        ({"$ref": "other.json#/a"}, "any", "other.json#/a is not in this schema"),
        ("string", "any", "is not a schema"),
        (record(a=TEXT) | {"required": ["b"]}, {"fields": {"a?": "string", "b": "any"}}, "`b` is"),
    ],
)
def test_what_is_dropped_is_noted_with_its_tool_and_path(schema, written, said):
    result = Result(tool(record(x=schema)))
    assert result.input == {"x": written}
    [note] = result.notes
    assert note.startswith("t: inputSchema/properties/x: ")
    assert said in note


def test_tools_share_a_named_type_only_when_it_is_the_same_all_the_way_down():
    def using(name, leaf):
        definitions = {"outer": record(leaf={"$ref": "#/definitions/Leaf"}), "Leaf": leaf}
        return tool(record(x={"$ref": "#/definitions/outer"}) | {"definitions": definitions}, name)

    result = Result(using("a", TEXT), using("b", WHOLE), using("c", TEXT))
    assert [a["input"]["x"] for a in result.actions.values()] == ["Outer", "Outer2", "Outer"]
    assert result.types["Outer2"] == {"fields": {"leaf": "Leaf2"}}
    assert (result.types["Leaf"], result.types["Leaf2"]) == ("string", "integer")


def test_a_definitions_default_does_not_make_a_required_field_optional():
    size = {"$ref": "#/$defs/Size"}
    schema = record(a=size, b=size) | {"required": ["a"], "$defs": {"Size": WHOLE | {"default": 1}}}
    result = Result(tool(schema))
    assert result.input == {"a": "Size", "b": {"type": "Size", "default": 1}}
    assert not result.accepts({})


def test_a_root_that_refers_to_itself_becomes_a_recursive_type():
    result = Result(tool(record(kids={"type": "array", "items": {"$ref": "#"}}), "grow"))
    assert result.input == "GrowInput"
    assert result.types == {"GrowInput": {"fields": {"kids": "list<GrowInput>"}}}


def test_a_reference_into_properties_names_an_object_and_repeats_a_scalar():
    again = {
        "to": {"$ref": "#/properties/place"},
        "zip": {"$ref": "#/properties/place/properties/a"},
    }
    result = Result(tool(record(place=record(a=TEXT), **again)))
    assert result.input == {"place": "Place", "to": "Place", "zip": "string"}


def test_references_by_anchor_and_id_are_followed():
    inner = record(n={"$ref": "#/$defs/N"}) | {"$id": "inner.json", "$defs": {"N": WHOLE}}
    definitions = {"N": TEXT | {"$anchor": "word"}, "Inner": inner}
    result = Result(
        tool(record(a={"$ref": "#word"}, b={"$ref": "inner.json"}) | {"$defs": definitions})
    )
    assert result.accepts({"a": "x", "b": {"n": 1}})
    assert not result.accepts({"a": "x", "b": {"n": "x"}})
    assert not result.accepts({"a": 1, "b": {"n": 1}})


def test_a_type_that_is_only_itself_accepts_anything():
    loop = {"$ref": "#/$defs/Loop"}
    result = Result(tool(record(x=loop) | {"$defs": {"Loop": {"anyOf": [loop, TEXT]}}}))
    assert result.types == {"Loop": "any"}
    assert "defined as itself" in result.notes[0]


@pytest.mark.parametrize(("draft", "ignored"), [({}, False), (DRAFT_7, True), (DRAFT_4, True)])
def test_keywords_beside_a_reference_count_only_in_new_drafts(draft, ignored):
    field = {"$ref": "#/definitions/Word", "minLength": 3}
    result = Result(tool(record(x=field) | {"definitions": {"Word": TEXT}} | draft))
    assert result.accepts({"x": "a"}) is ignored
    assert len(result.notes) == ignored


def test_old_dependencies_hold():
    needs = {"a": ["b"], "b": {"properties": {"a": {"minLength": 2}}}}
    result = Result(
        tool(record(a=TEXT, b=TEXT) | {"required": [], "dependencies": needs} | DRAFT_7)
    )
    values = [{"a": "xx", "b": ""}, {"a": "xx"}, {"a": "x", "b": ""}]
    assert list(map(result.accepts, values)) == [True, False, False]


def test_objects_under_all_of_are_closed_together():
    base = {"$ref": "#/$defs/Base"}
    schema = record(x={"allOf": [base, record(b=WHOLE, inner=record(d=TEXT))]}, y=base)
    result = Result(tool(schema | {"$defs": {"Base": record(inner=record(c=TEXT))}}))
    inner = {"fields": {"c": "string", "d": "string"}}
    assert result.input == {"x": {"fields": {"inner": inner, "b": "integer"}}, "y": "Base"}


def test_fields_beside_a_union_are_closed_together_with_its_members():
    members = [record(a=record(n=WHOLE)), {"$ref": "#/$defs/B"}]
    result = Result(tool(record(id=TEXT) | {"oneOf": members, "$defs": {"B": record(b=TEXT)}}))
    assert result.accepts({"id": "", "a": {"n": 1}})
    assert result.accepts({"id": "", "b": ""})
    assert not result.accepts({"id": "", "b": "", "extra": 1})
    assert not result.accepts({"id": "", "a": {"n": 1, "extra": 1}})


def test_a_condition_is_not_closed():
    options = record(mode=TEXT, size=WHOLE) | {"required": []}
    condition = {"if": record(options=record(mode={"const": "a"})), "then": {"required": ["b"]}}
    result = Result(tool(record(options=options, b=TEXT) | {"required": []} | condition))
    assert not result.accepts({"options": {"mode": "a", "size": 1}})
    assert result.accepts({"options": {"mode": "a", "size": 1}, "b": ""})


def test_a_field_that_two_schemas_give_fields_to_takes_those_of_both():
    more = {"if": {"required": ["x"]}, "then": record(x=record(b=TEXT))}
    assert Result(tool(record(x=record(a=TEXT)) | more)).accepts({"x": {"a": "", "b": ""}})


def test_a_tagged_union_as_the_input_survives_being_served_and_imported_again():
    members = [record(op={"const": "add"}, n=WHOLE), record(op={"const": "say"}, text=TEXT)]
    first = Result(tool({"type": "object", "oneOf": members}))
    assert first.types["TInput"]["by"] == "op"
    assert Result(first.contract.actions["t"].as_tool("t")).text == first.text


def test_a_served_union_that_was_narrowed_by_hand_keeps_the_narrowing():
    members = [record(op={"const": "add"}, n=WHOLE), record(op={"const": "say"})]
    served = Result(tool({"oneOf": members})).contract.actions["t"].input
    served["properties"]["n"] = WHOLE | {"maximum": 5}
    result = Result(tool(served))
    assert [result.accepts({"op": "add", "n": n}) for n in (5, 6)] == [True, False]


def test_a_union_with_no_tag_as_the_input_closes_each_member():
    result = Result(tool({"anyOf": [record(a=TEXT), record(b=TEXT)]}))
    values = [{"a": ""}, {"b": ""}, {"a": "", "b": ""}]
    assert list(map(result.accepts, values)) == [True, True, False]


@pytest.mark.parametrize("schema", [{}, {"type": "object"}, {"properties": {}}, None])
def test_an_input_with_no_fields_takes_no_arguments(schema):
    assert Result(tool(schema)).input is None


def test_a_root_that_a_field_map_cannot_say_gets_a_name():
    schema = record(a=TEXT) | {"additionalProperties": True}
    result = Result(tool(schema, outputSchema=record(b=TEXT) | {"title": "Report"}))
    assert (result.input, result.actions["t"]["success"]) == ("TInput", "Report")
    assert result.accepts({"a": "", "extra": 1})


def test_a_name_may_end_in_a_question_mark():
    optional = Result(tool(record(**{"ok?": TEXT}) | {"required": []}))
    assert optional.input == {"ok??": "string"}
    required = Result(tool(record(**{"ok?": TEXT})))
    assert [required.accepts(value) for value in ({"ok?": ""}, {"ok": ""}, {})] == [1, 0, 0]


def test_tools_are_renamed_only_when_they_must_be():
    names = ["a/b", "a_b", "getUser", "get_user", "a_b", ""]
    result = Result(*(tool({}, name) for name in names))
    assert list(result.actions) == ["a_b_3", "a_b", "getUser", "get_user_2", "a_b_2", "tool"]
    assert [note.split(":")[0] for note in result.notes] == ["a/b", "get_user", "a_b", ""]


def test_hints_icons_and_meta_are_served_again_as_they_were():
    hints = {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": True}
    icons = [{"src": "data:image/png;base64,AA==", "sizes": ["48x48"], "theme": "dark"}]
    meta = {"ui": {"n": None, "on": "1.0"}, "actionspec/deprecated": True}
    schema = record(a=TEXT) | {"additionalProperties": False}
    given = tool(schema, title="Tee", annotations=hints, icons=icons, _meta=meta)
    assert Result(given).contract.actions["t"].as_tool("t") == given


def test_a_bare_tool_is_taken_to_write_and_is_described_by_its_name():
    result = Result({"name": "ping", "execution": {"taskSupport": "optional"}})
    action = {"description": "ping", "caller": "authenticated", "readOnly": False, "success": "any"}
    assert result.actions == {"ping": action}
    assert [n.split(": ")[1] for n in result.notes] == ["description", "execution", "inputSchema"]


def test_the_example_of_a_password_is_dropped_and_its_tool_is_kept():
    result = Result(tool(record(pin=TEXT | {"format": "password", "examples": ["1234"]})))
    assert "1234" not in result.text and "may show a secret" in result.notes[0]


def test_half_a_surrogate_pair_is_replaced():
    result = Result(tool({}, description="Cut \ud83d"))
    assert result.actions["t"]["description"] == "Cut \ufffd"
    assert "surrogate" in result.notes[0]


def nested(levels):
    schema = TEXT
    for _ in range(levels):
        schema = record(a=schema)
    return schema


def doubling(levels):
    """A small schema that is huge once its types are inlined."""
    below = [{"$ref": f"#/$defs/T{level + 1}"} for level in range(levels)]
    defs = {f"T{level}": record(a=part, b=part) for level, part in enumerate(below)}
    return record(a=below[0]) | {"$defs": defs | {f"T{levels}": TEXT}}


@pytest.mark.parametrize(
    ("schema", "said"),
    [(nested(60), "100 levels"), (nested(2000), "too deeply"), (doubling(30), "1 MiB")],
    ids=["deep", "deeper", "large"],
)
def test_a_tool_past_the_limits_of_a_spec_is_named_and_the_rest_import(schema, said):
    result = Result(tool(record(a=TEXT), "before"), tool(schema), tool(record(a=TEXT), "after"))
    assert (list(result.actions), result.types) == (["before", "after"], {})
    (note,) = result.notes
    assert note.startswith("t: left out: ") and said in note
    with pytest.raises(SourceError, match=f"nothing can be imported: t: .*{said}"):
        import_tools([tool(schema)], name="demo")


def test_a_shape_that_repeats_becomes_one_named_type():
    page = record(page=WHOLE, per_page=WHOLE, total_items=WHOLE, total_pages=WHOLE, next_page=WHOLE)
    point = record(x=WHOLE, y=WHOLE)
    outputs = [
        record(pagination=page | {"description": "Where it is."}, at=point),
        record(pages={"type": "array", "items": page}, at=point),
        page,
    ]
    result = Result(*(tool({}, f"t{n}", outputSchema=each) for n, each in enumerate(outputs)))
    assert result.types == {"Pagination": {"fields": dict.fromkeys(page["properties"], "integer")}}
    at = {"fields": {"x": "integer", "y": "integer"}}
    assert [action["success"] for action in result.actions.values()] == [
        {"pagination": {"type": "Pagination", "description": "Where it is."}, "at": at},
        {"pages": "list<Pagination>", "at": at},
        "Pagination",
    ]


@pytest.mark.parametrize("last", [{"description": "A page."}, {"description": "Next."}, {}])
def test_a_repeated_shape_keeps_the_description_of_each_use(last):
    page = record(page=WHOLE, per_page=WHOLE, total_items=WHOLE, total_pages=WHOLE, next_page=WHOLE)
    described = page | {"description": "A page."}
    schema = record(a={"$ref": "#/$defs/Page"}, b=described, c=page | last)
    result = Result(tool(schema | {"$defs": {"Page": described}}))
    assert result.text.count("per_page") == 1
    assert result.text.count("A page.") == (1 if last else 2)
    fields = result.contract.actions["t"].input["properties"].values()
    assert [f.get("description") for f in fields] == ["A page.", "A page.", last.get("description")]


def test_a_reference_to_a_urn_is_followed_as_jackson_writes_it():
    urn = "urn:jsonschema:com:example:Place"
    result = Result(tool(record(home=record(city=TEXT) | {"id": urn}, work={"$ref": urn})))
    home = {"city": "a"}
    assert result.accepts({"home": home, "work": home})
    assert not result.accepts({"home": home, "work": 1})
