"""What the runtime assumes of pydantic's internals. Run these before raising its bound."""

import pickle

import pydantic
import pydantic_core
import pytest
from actionspec import MISSING, Model, OpenModel
from actionspec.models.internals import construct, is_pydantic, serialized_by


class Note(OpenModel):
    title: str
    body: str | MISSING | None = MISSING


def test_a_constructed_model_is_what_pydantic_makes():
    ours = construct(Note, {"title": "a", "body": MISSING}, {"title", "tag"}, {"tag": 1})
    theirs = Note(title="a", tag=1)
    for slot in pydantic.BaseModel.__slots__:
        assert getattr(ours, slot) == getattr(theirs, slot)
    assert ours == theirs == pickle.loads(pickle.dumps(ours))


def test_missing_is_in_no_dump_schema_or_error():
    assert Note(title="a", body=MISSING).model_dump() == {"title": "a"}
    body = Note.model_json_schema()["properties"]["body"]
    assert body == {"anyOf": [{"type": "string"}, {"type": "null"}], "title": "Body"}
    with pytest.raises(pydantic.ValidationError) as raised:
        Note(title="a", body=1)
    assert [error["loc"] for error in raised.value.errors()] == [("body",)]


def test_a_class_with_a_serializer_is_written_by_it_without_an_annotation():
    @serialized_by(lambda value, mode: f"as {mode}")
    class Own:
        pass

    assert pydantic_core.to_json([Own()]) == b'["as json"]'


def test_models_and_pydantic_dataclasses_are_told_from_other_classes():
    @pydantic.dataclasses.dataclass
    class Point:
        x: int

    assert is_pydantic(Model) and is_pydantic(Point) and not is_pydantic(dict)
