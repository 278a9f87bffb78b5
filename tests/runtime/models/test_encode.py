"""What a handler returns becomes the JSON that its schema wants, or the log says where it cannot."""

import dataclasses
import datetime as dt
import json
import sqlite3
from decimal import Decimal

import pydantic
import pytest
from actionspec.models import MISSING, Audio, File, Image, OpenModel, media_kinds
from actionspec.models.encode import ContractViolation, Encoder
from actionspec.schema.node import SchemaNode

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
DURATION = {"type": "string", "format": "duration"}
NULLABLE = {"anyOf": [NUMBER, {"type": "null"}]}


class Own(pydantic.BaseModel):
    x: Decimal | dt.timedelta | float | None


class Measured(pydantic.BaseModel):
    x: float | MISSING | None = MISSING


@dataclasses.dataclass
class Row:
    x: object


def holding(field, **more):
    properties = {"x": field, **more}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def listing(item):
    return {"type": "array", "items": item}


def encoded(schema, value):
    data, text = Encoder(SchemaNode(schema), "the result").encode(value)
    assert json.loads(text) == data
    return text


@pytest.mark.parametrize(
    ("schema", "value", "text"),
    [
        (NUMBER, Decimal("19.99"), "19.99"),
        (NUMBER, Decimal("20.00"), "20"),
        ({"type": "integer"}, Decimal(10**20 + 1), "100000000000000000001"),
        (NULLABLE, Decimal("-0.5"), "-0.5"),
        (TEXT, Decimal("19.90"), '"19.90"'),
        (DURATION, dt.timedelta(hours=1, seconds=5), '"PT1H0M5S"'),
        (DURATION, dt.timedelta(days=365), '"P365D"'),
        (DURATION, dt.timedelta(days=400, minutes=10), '"P400DT10M"'),
        (DURATION, dt.timedelta(0), '"PT0S"'),
    ],
)
def test_decimals_and_timedeltas_take_the_form_of_their_place(schema, value, text):
    assert encoded(schema, value) == text
    for holder in ({"x": value}, Own(x=value), Row(value)):
        assert encoded(holding(schema), holder) == f'{{"x":{text}}}'
    rows = listing(holding(schema))
    assert encoded(rows, ({"x": value} for _ in "a")) == f'[{{"x":{text}}}]'
    assert encoded(holding(rows), {"x": map(Row, [value])}) == f'{{"x":[{{"x":{text}}}]}}'


def test_the_member_of_a_union_decides_the_form_of_a_decimal():
    union = {"anyOf": [holding(TEXT, k={"const": "a"}), holding(NUMBER, k={"const": "b"}, y=TEXT)]}
    rows = [{"k": "a", "x": Decimal("1.5")}, {"k": "b", "x": Decimal("1.5"), "y": MISSING}]
    assert encoded(listing(union), rows) == '[{"k":"a","x":"1.5"},{"k":"b","x":1.5}]'


def test_a_missing_field_is_left_out_of_any_kind_of_object():
    assert encoded({}, [{"x": MISSING}, Measured(), Row(MISSING)]) == "[{},{},{}]"


def a_row():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    return db.execute("SELECT 1").fetchone()


@pytest.mark.parametrize(
    ("schema", "value", "words"),
    [
        ({}, {"rows": [1, a_row()]}, '["rows",1] is a sqlite3.Row'),
        ({}, OpenModel(a=[object()]), '["a",0] is a object'),
        ({}, [MISSING], "[0] is MISSING"),
        ({}, {"a": [float("inf")]}, '["a",0] is NaN or infinite'),
        (holding(NULLABLE), Measured(x=float("nan")), '["x"] is NaN'),
        ({}, OpenModel(a=[Own(x=float("inf"))]), '["a",0,"x"] is NaN'),
        ({}, {1: 1, "1": 2, "a": MISSING}, "two keys"),
        (holding(NUMBER), {"x": Decimal("12345678901234567.89")}, '["x"] is a Decimal with more'),
        (holding(NUMBER), {"x": Decimal("NaN")}, '["x"] must be a number'),
        (holding(NUMBER), {"x": "19.99"}, '["x"] must be a number'),
        (holding(DURATION), {"x": dt.timedelta(seconds=1.5)}, '["x"] must be an ISO 8601'),
        (holding(DURATION), {"x": dt.timedelta(days=-1)}, '["x"] must be an ISO 8601'),
    ],
)
def test_what_json_cannot_hold_is_named_by_its_path(schema, value, words):
    with pytest.raises(ContractViolation) as caught:
        encoded(schema, value)
    assert words in str(caught.value)


def test_media_is_told_from_data_that_looks_like_it():
    image = Image(data=b"\xff", mime_type="image/png")
    lookalike = json.loads(image.model_dump_json())
    assert media_kinds(Audio(data=b"", mime_type="audio/wav")) == "audio"
    assert media_kinds([image, lookalike, File(uri="a:b")]) == ["image", None, "file"]
    assert media_kinds(lookalike) is media_kinds([lookalike]) is None
    assert encoded({}, [File(uri="a:b"), File(data=b"\xff")]) == '[{"uri":"a:b"},{"data":"/w=="}]'
