"""What generated models do in a handler's hands: `repr`, `from_record` and dumps."""

import collections
import dataclasses
import datetime as dt
import sqlite3

import pydantic
import pytest
from actionspec import MISSING, ResultTooLarge
from actionspec.client import InProcess
from actionspec.models.decode import decoder
from actionspec.schema.node import SchemaNode

SPEC = """
settings:
  url: string
  token: {type: string, secret: true}
types:
  Key: {type: string, secret: true}
  Login: {fields: {user: string, password: {type: string, format: password}}}
  Card: {fields: {number: string}}
  Cat: {fields: {kind: {enum: [cat]}, lives?: integer}}
  Dog: {fields: {kind: {enum: [dog]}, breed?: string}}
  Short: {fields: {id: integer}}
  Long: {fields: {id: integer, title: string}}
  Issue:
    fields:
      id: integer
      from?: string
      title?: string
      closed?: datetime | null
      pets?: list<Cat | Dog>
      links?: map<Short | Long>
      raw?: any
      open?: {fields: {a: integer}, open: true}
      plain?: {schema: {allOf: [{properties: {a: {type: integer}}}, {properties: {b: {type: string}}}]}}
errors:
  Rejected: {message: No., fields: {login: {type: string, format: password}}}
actions:
  act:
    description: D.
    caller: anyone
    readOnly: true
    input:
      name: string
      key?: Key
      keys?: map<list<Key | null>>
      logins?: list<Login>
      card?: {type: Card, secret: true}
      pair?: {schema: {prefixItems: [{type: string}, {type: string, format: password}]}}
      open?: {schema: {type: object, properties: {a: {type: string}}, additionalProperties: {format: password}}}
"""


def test_no_repr_shows_a_secret_and_the_rest_still_shows(built):
    models = built.module("demo.models")
    sent = {
        "name": "ada",
        "key": "hush",
        "keys": {"a": ["hush"]},
        "logins": [{"user": "bob", "password": "hush"}],
        "card": {"number": "hush"},
        "pair": ["a", "hush"],
        "open": {"a": "cy", "b": "hush"},
    }
    got = decoder(SchemaNode(built.json("generated/demo/schemas/act.input.json")), models.ActInput)(
        sent
    )
    assert got.model_dump() == sent
    others = [
        models.Settings(url="dee", token="hush"),
        built.module("demo.errors").Rejected(login="hush"),
    ]
    shown = f"{got} {[got, got.card, *others]}"
    assert "hush" not in shown
    assert all(name in shown for name in ("ada", "bob", "cy", "dee", "Rejected"))


def test_nor_does_pydantics_error(built):
    with pytest.raises(pydantic.ValidationError) as caught:
        built.module("demo.models").Login(password="hush")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("record", "kept"),
    [
        ({"from": "a", "url": "b"}, {"from": "a"}),
        ({"title": None, "closed": None}, {"closed": None}),
        ({"closed": "2026-01-02T00:00:00Z"}, {"closed": dt.datetime(2026, 1, 2, tzinfo=dt.UTC)}),
        (
            {"pets": [{"kind": "dog", "lives": 1, "breed": "pug"}]},
            {"pets": [{"kind": "dog", "breed": "pug"}]},
        ),
        (
            {"links": {"a": {"id": 1, "title": "t", "url": "u"}, "b": {"id": 2, "url": "u"}}},
            {"links": {"a": {"id": 1, "title": "t"}, "b": {"id": 2}}},
        ),
        ({"raw": {"a": None}, "open": {"a": 1, "b": 2}},) * 2,
        ({"plain": {"a": 1, "b": None, "c": 3}}, {"plain": {"a": 1}}),
    ],
)
def test_a_record_is_trimmed_at_every_depth(built, record, kept):
    issue = built.module("demo.models").Issue.from_record({"id": 7, "node_id": "x"} | record)
    assert issue.model_dump() == {"id": 7} | kept


def test_a_record_may_be_a_row_an_object_or_another_model(built):
    models = built.module("demo.models")
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    records = [
        db.execute("SELECT 7 AS id, 't' AS title, 0 AS hidden").fetchone(),
        dataclasses.make_dataclass("Record", ["id", "title", "hidden"])(7, "t", 0),
        models.Issue(id=7, title="t", raw=0),
    ]
    assert list(map(models.Long.from_record, records)) == [models.Long(id=7, title="t")] * 3


def test_a_record_that_lacks_a_required_field_is_refused(built):
    with pytest.raises(pydantic.ValidationError, match="title"):
        built.module("demo.models").Long.from_record({"id": 7, "name": "t"})


@pytest.mark.parametrize("record", [None, (7, "t"), [{"id": 7}], '{"id": 7}'])
def test_what_has_no_fields_is_not_taken_for_an_empty_record(built, record):
    with pytest.raises(TypeError, match="no fields to make Long from"):
        built.module("demo.models").Long.from_record(record)


def test_a_named_tuple_is_a_record_at_any_depth(built):
    dog = collections.namedtuple("Pet", "kind owner")("dog", "ada")
    issue = built.module("demo.models").Issue.from_record({"id": 7, "pets": (dog,)})
    assert issue.model_dump() == {"id": 7, "pets": [{"kind": "dog"}]}


def test_missing_may_be_passed_on_and_is_in_no_dump_or_schema(built):
    issue = built.module("demo.models").Issue
    assert issue(id=7, title=MISSING).model_dump_json() == '{"id":7}'
    assert issue.model_json_schema()["properties"]["title"] == {"title": "Title", "type": "string"}


@pytest.mark.anyio
async def test_a_declared_error_and_a_built_in_one_of_its_name_keep_their_classes(project):
    spec = """
    errors: {ResultTooLarge: {message: Mine., fields: {rows: integer}}}
    actions:
      read: {description: Reads., caller: anyone, readOnly: true, input: {own: boolean}, success: string, maxResultBytes: 5, errors: [ResultTooLarge]}
    """
    handler = """
    from ..errors import ResultTooLarge

    def read(input, ctx):
        if input.own:
            raise ResultTooLarge(rows=3)
        return "far too long"
    """
    project.build(spec, handlers={"read": handler})
    async with project.module("demo.client").Client(InProcess(project.server())) as client:
        with pytest.raises(project.module("demo.errors").ResultTooLarge) as declared:
            await client.read(own=True)
        with pytest.raises(ResultTooLarge) as built_in:
            await client.read(own=False)
    assert (declared.value.rows, built_in.value.limit) == (3, 5)
