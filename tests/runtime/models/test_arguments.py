"""What a handler gets is what was sent, in the class that its schema names."""

import copy
import datetime as dt
import json
import pickle
import sqlite3

import pytest
from actionspec import MISSING
from actionspec.client import InProcess
from actionspec.testing import Harness

pytestmark = pytest.mark.anyio

SPEC = """
types:
  Priority: {enum: [low, high], default: low}
  Tree: {fields: {below?: Tree}, default: {}}
  User: {fields: {id: {type: string, pattern: ^u}}}
  Admin: {fields: {id: {type: string, pattern: ^u}}}
  Team: {fields: {id: {type: string, pattern: ^t}}}
  Person: User | Admin
  Owner: User | Team
errors:
  Taken: {message: Taken., fields: {by: Person | Owner}}
actions:
  act:
    description: D.
    caller: anyone
    readOnly: true
    input:
      force?: boolean
      path?: string | null
      priority?: Priority
      tree?: Tree
      filled: Priority
      x?: Person | Owner
      count?: integer
      counts?: map<list<integer | string>>
      at?: datetime
      page?:
        schema:
          type: object
          properties:
            size: {allOf: [{$ref: "#/$defs/size"}]}
            limit: {$ref: "#/$defs/size"}
          $defs: {size: {type: integer, default: 20}}
    success: any
  owners:
    description: D.
    caller: anyone
    readOnly: true
    input: {id: string, fail?: boolean}
    success: list<Person | Owner>
    errors: [Taken]
"""
HANDLERS = {
    "act": """
        from typing import Any

        from actionspec import MISSING

        from ..models import ActInput


        async def act(input: ActInput, ctx: Any) -> Any:
            ctx.services.append(input)
            path = f"{input.path or ''}"
            if input.count is not MISSING:
                path += str(input.count + 1)
            return {"forced": bool(input.force), "path": path, "input": input}
    """,
    "owners": """
        from typing import Any

        from ..errors import Taken
        from ..models import OwnersInput, Team


        async def owners(input: OwnersInput, ctx: Any) -> Any:
            if input.fail:
                raise Taken(by=Team(id=input.id))
            return [{"id": input.id}]
    """,
}


@pytest.fixture
async def call(built):
    """Gives the handler's input and the reply."""
    seen = []
    async with Harness(built.server, services=seen) as host:

        async def call(arguments):
            reply = await host.call("act", arguments)
            return seen.pop() if seen else None, reply

        yield call


@pytest.mark.slow
async def test_a_field_that_is_left_out_is_false_and_mypy_narrows_it(built, call):
    got, reply = await call({})
    assert got.force is got.path is MISSING
    assert reply.value == {"forced": False, "path": "", "input": {"filled": "low"}}
    assert (await call({"path": None}))[0].path is None
    assert built.complaints() == ""


def test_missing_is_one_object_however_it_is_copied():
    assert copy.deepcopy(MISSING) is pickle.loads(pickle.dumps(MISSING)) is MISSING


async def test_a_question_mark_wins_over_the_default_of_a_named_type(built, call):
    got, _ = await call({})
    assert got.model_dump() == {"filled": "low"}
    assert built.module("demo.models").ActInput().model_dump() == {"filled": "low"}
    assert (await call({"tree": {}}))[0].tree.below is MISSING


async def test_a_default_is_filled_under_all_of_as_under_a_reference(call):
    got, _ = await call({"page": {}})
    assert (got.page.size, got.page.limit) == (20, 20)


@pytest.mark.parametrize(("id", "name"), [("t1", "Team"), ("u1", "User")])
async def test_nested_unions_that_share_a_member_keep_their_classes(built, call, id, name):
    got, _ = await call({"x": {"id": id}})
    assert type(got.x) is getattr(built.module("demo.models"), name)


async def test_a_client_gets_those_classes_in_results_and_errors(built):
    team = built.module("demo.models").Team(id="t1")
    async with built.module("demo.client").Client(InProcess(built.server())) as client:
        assert await client.owners(id="t1") == [team]
        with pytest.raises(built.module("demo.errors").Taken) as caught:
            await client.owners(id="t1", fail=True)
    assert caught.value.by == team


@pytest.mark.parametrize(
    ("text", "exact"),
    [("1234567890123456789", 1234567890123456789), ("1e15", 10**15), ("5.0", 5)],
)
async def test_an_integer_is_exact_however_it_is_written(call, text, exact):
    got, _ = await call({"count": json.loads(text)})
    assert (type(got.count), got.count) == (int, exact)


@pytest.mark.parametrize("text", ["1234567890123456789.0", "-1000000000000000001.0"])
async def test_an_integer_that_parsing_has_rounded_is_refused_at_its_path(call, text):
    got, reply = await call({"counts": {"a": [1, json.loads(text)]}})
    assert got is None
    assert reply.error["_tag"] == "InvalidInput"
    assert [issue["path"] for issue in reply.error["issues"]] == [["counts", "a", 1]]


@pytest.mark.parametrize("zone", ["Z", "+02:00"])
async def test_a_time_keeps_its_digits_past_the_microsecond(call, zone):
    sent = f"2026-01-02T03:04:05.123456789{zone}"
    got, reply = await call({"at": sent})
    assert got.at == dt.datetime.fromisoformat(f"2026-01-02T03:04:05.123456{zone}")
    assert reply.value["input"]["at"] == sent
    assert copy.deepcopy(got.at).isoformat() == sent.replace("Z", "+00:00")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_sqlite_takes_such_a_time_as_it_takes_any_other(call):
    got, _ = await call({"at": "2026-01-02T03:04:05.123456789Z"})
    row = sqlite3.connect(":memory:").execute("SELECT ?", [got.at]).fetchone()
    assert row == ("2026-01-02 03:04:05.123456+00:00",)
