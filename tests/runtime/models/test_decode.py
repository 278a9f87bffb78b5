"""A value reaches its handler as the type that its annotation names."""

import datetime as dt

import pytest
from actionspec.models.decode import decoder
from actionspec.schema.node import SchemaNode

TYPES = """
types:
  Cat: {fields: {kind: {enum: [cat]}, id: string}}
  Dog: {fields: {kind: {enum: [dog]}, id: string}}
  Count: {fields: {a: integer}}
  Tally: {fields: {a: integer}}
  Flag: {fields: {a: boolean}}
  Counts: {fields: {of: list<Count>}}
  Flags: {fields: {of: list<Flag>}}
  User: {fields: {id: {type: string, pattern: ^u}}}
  Team: {fields: {id: {type: string, pattern: ^t}}}
  Bot: {fields: {id: {type: string, pattern: ^b}}}
  Humans: User | Team
  Empty: {fields: {}}
  Text: string
"""
DAY = "2026-01-01"


def typed(project, input, types=TYPES, model="ActInput"):
    action = f"{{description: D., caller: anyone, readOnly: true, input: {input}}}"
    project.build(f"{types}\nactions:\n  act: {action}\n")
    schema = project.json("generated/demo/schemas/act.input.json")
    return decoder(SchemaNode(schema), getattr(project.module("demo.models"), model))


@pytest.mark.parametrize(
    ("one", "other", "value"),
    [
        ("Cat", "Dog", {"kind": "cat", "id": "x"}),
        ("Counts", "Flags", {"of": [{"a": 1}]}),
        ("User", "Team", {"id": "u1"}),
        ("Bot", "Humans", {"id": "b1"}),
    ],
)
def test_classes_with_the_same_fields_are_told_apart_in_either_order(project, one, other, value):
    fields = f"x?: {one} | {other}, y?: {other} | {one}"
    lists = f"xs?: list<{one} | {other}>, ys?: list<{other} | {one}>"
    got = typed(project, f"{{{fields}, {lists}}}")(
        {"x": value, "y": value, "xs": [value], "ys": [value]}
    )
    assert [type(each).__name__ for each in (got.x, got.y, *got.xs, *got.ys)] == [one] * 4


def test_named_unions_and_lists_keep_their_classes_in_either_order(project):
    types = f"""{TYPES}
  Owner: {{union: [User, Team, {{enum: [me]}}]}}
  Payer: {{union: [Team, User, {{enum: [me]}}]}}
"""
    lists = "xs?: list<User> | list<Team>, ys?: list<Team> | list<User>"
    user = {"id": "u1"}
    got = typed(project, f"{{x: Owner, y: Payer, {lists}}}", types)(
        {"x": user, "y": user, "xs": [user], "ys": [user]}
    )
    assert [type(each).__name__ for each in (got.x, got.y, *got.xs, *got.ys)] == ["User"] * 4
    assert project.complaints() == ""


def test_a_union_whose_order_decides_nothing_is_written_plainly(project):
    typed(project, "{x: Cat | Dog, y: Count | User, z: Humans | null}")
    source = (project.root / "generated/demo/models.py").read_text()
    assert "    x: Cat | Dog\n    y: Count | User\n    z: Humans | None\n" in source


@pytest.mark.parametrize(
    ("definition", "value", "expected"),
    [
        ("list<Count> | Tally", {"a": 1}, "Tally"),
        ("Count | Tally | Count | Flag", {"a": True}, "Flag"),
        ("Humans | User | Bot", {"id": "b1"}, "Bot"),
        ("{union: [{fields: {}, open: true}, Empty]}", {"a": 1}, "dict"),
        (
            "{union: [{schema: {type: string, properties: {a: true}}}, Count, Flag]}",
            {"a": 1},
            "Count",
        ),
        (f"{{union: [{{enum: ['{DAY}'], format: date}}, list<date>]}}", DAY, "str"),
        ("{union: [{type: Text, format: date}, list<date>]}", DAY, "str"),
        ("{type: datetime, pattern: '[.][0-9]{3}Z$'}", f"{DAY}T00:00:00.120Z", "str"),
        ("integer | number", 2.0, "float"),
        ("number | integer", 2, "int"),
        ("{union: [integer, {type: number, maximum: 1}]}", 2.0, "int"),
        ("{schema: {type: number, enum: [1, 2]}}", 1.0, "int"),
        ("{schema: {enum: [1, 2], anyOf: [{minimum: 1}]}}", 1.0, "int"),
    ],
)
def test_a_value_is_not_given_the_type_of_its_neighbour(project, definition, value, expected):
    assert type(typed(project, f"{{x: {definition}}}")({"x": value}).x).__name__ == expected


def test_an_input_that_is_served_as_written_is_typed_through_its_references(project):
    types = """
types:
  Root:
    schema:
      type: object
      properties:
        day: {$ref: "#/$defs/text", type: string, format: date}
        size: {$ref: "#/$defs/size"}
      $defs:
        text: {type: string}
        size: {$ref: "#/$defs/count"}
        count: {type: integer, default: 3}
"""
    got = typed(project, "Root", types, "Root")({"day": DAY})
    assert (got.day, got.size) == (dt.date(2026, 1, 1), 3)


def test_a_field_may_be_named_like_a_parameter_of_pydantic(project):
    arguments = {"cls": "a", "self": "b", "values": "c", "_fields_set": "d"}
    decode = typed(project, str(dict.fromkeys(arguments, "string")))
    assert decode(arguments).model_dump() == arguments


def test_a_copy_takes_a_dumped_update_and_refuses_an_unknown_field(project):
    decode = typed(project, "{from: string, to?: string}")
    old, update = decode({"from": "a", "to": "b"}), decode({"from": "c"}).model_dump()
    assert old.model_copy(update=update).model_dump() == {"from": "c", "to": "b"}
    assert old.model_copy(update={"from_": "d"}).from_ == "d"
    with pytest.raises(ValueError, match="ActInput has no field `too`"):
        old.model_copy(update={"too": "c"})


def test_a_union_whose_classes_were_never_recorded_asks_for_a_build(project):
    typed(project, "{x: User | Team}")
    models = project.module("demo.models")
    field = project.json("generated/demo/schemas/act.input.json")["properties"]["x"]
    with pytest.raises(ValueError, match="run `codegen build`"):
        decoder(SchemaNode(field), models.User | models.Team)
