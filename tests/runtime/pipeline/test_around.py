"""What the `around` hook can give a call, and what it cannot change; and `Unavailable`."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest
from actionspec import Caller, Unavailable
from actionspec.pipeline.calls import Call

pytestmark = pytest.mark.anyio


def giving(result):
    async def handler(input, ctx):
        return result

    return handler


def in_transaction(services, ends):
    async def around(call, proceed):
        shared = call.ctx.services
        try:
            result = await proceed(services=services)
        except Exception:
            ends.append("rollback")
            raise
        assert call.ctx.services is shared
        ends.append("commit")
        return result

    return around


@pytest.mark.parametrize(
    ("action", "result", "end", "says"),
    [
        ("typed", {"id": 1}, "commit", '{"id":1}'),
        ("typed", {"id": "one"}, "rollback", "InternalError"),
        ("write", "x" * 3000, "rollback", "may have taken effect"),
    ],
)
async def test_a_result_is_checked_before_the_hook_commits(serve, action, result, end, says):
    ends = []
    async with serve(giving("shared"), around=in_transaction(giving(result), ends)) as call:
        assert says in (await call(action)).text
    assert ends == [end]


async def test_checking_a_result_does_not_use_up_its_generators(serve):
    @dataclass
    class Page:
        rows: object

    result = {"page": Page(iter([1, 2]))}
    async with serve(giving(None), around=in_transaction(giving(result), [])) as call:
        assert (await call("read")).value == {"page": {"rows": [1, 2]}}


@pytest.mark.parametrize(
    "change", [lambda input: setattr(input, "count", 2), lambda input: input.note["to"].append("b")]
)
async def test_a_hook_that_changes_the_input_runs_nothing(serve, caplog, change):
    ran = []

    async def handler(input, ctx):
        ran.append(input)

    async def around(call, proceed):
        change(call.input)
        return await proceed()

    async with serve(handler, around=around) as call:
        outcome = await call("write", {"count": 1, "note": {"to": ["a"]}})
    assert outcome.tag == "InternalError" and not ran and "changed `call.input`" in caplog.text


async def test_that_holds_for_a_request_to_an_upstream_too(project, caplog):
    spec = """
    upstreams: {api: {url: "http://127.0.0.1:1"}}
    actions:
      get: {description: G., caller: anyone, readOnly: true, input: {id: integer}, http: {request: "GET /{id}"}}
    """
    hooks = """
    async def around(call, proceed):
        call.input.id = 2
        return await proceed()
    """
    server = project.build(spec, hooks=hooks).server()
    async with server.running():
        assert (await server.call(Call("get", {"id": 1}))).tag == "InternalError"
    assert "changed `call.input`" in caplog.text


async def test_a_read_can_be_retried_although_its_handler_changed_its_input(serve):
    async def handler(input, ctx):
        input.limit += 1
        return "done"

    async def around(call, proceed):
        await proceed()
        return await proceed()

    async with serve(handler, around=around) as call:
        assert (await call("read", {"limit": 1})).value == "done"


async def test_unavailable_is_a_503_that_frees_the_key_and_logs_its_cause(serve, caplog):
    attempts = []

    async def handler(input, ctx):
        attempts.append(input)
        if len(attempts) == 1:
            raise Unavailable from ConnectionRefusedError("no database")
        return "paid"

    async with serve(handler) as call:
        first, second = [await call("pay", {"amount": 1, "key": "k"}) for _ in range(2)]
    assert (first.tag, first.status, second.value) == ("Unavailable", 503, "paid")
    assert "no database" in caplog.text and "no database" not in first.text


@pytest.mark.parametrize(("own_services", "runs"), [(True, 2), (False, 1)])
async def test_after_the_write_ran_it_frees_the_key_only_in_a_transaction(
    serve, own_services, runs
):
    attempts = []

    async def handler(input, ctx):
        attempts.append(input)

    async def around(call, proceed):
        await (proceed(services=handler) if own_services else proceed())
        raise Unavailable("The commit was refused.")

    async with serve(handler, around=around) as call:
        for _ in range(2):
            await call("pay", {"amount": 1, "key": "k"})
    assert len(attempts) == runs


async def test_a_write_of_another_binding_is_not_undone_by_the_hooks_transaction(project):
    with closing(sqlite3.connect(path := project.root / "shop.sqlite", isolation_level=None)) as db:
        db.execute("CREATE TABLE paid (key TEXT)")
        spec = f"""
        databases: {{shop: {{engine: sqlite, url: {json.dumps(str(path))}}}}}
        actions:
          pay:
            description: Pay.
            caller: authenticated
            readOnly: false
            idempotencyKey: key
            input: {{key: string}}
            sql: {{query: "INSERT INTO paid VALUES ({{key}})"}}
        """
        hooks = """
        from actionspec import Unavailable

        async def around(call, proceed):
            await proceed(services=None)
            raise Unavailable
        """
        server = project.build(spec, hooks=hooks).server()
        async with server.running():
            for _ in range(2):
                await server.call(Call("pay", {"key": "k"}, Caller("ada")))
        assert db.execute("SELECT count(*) FROM paid").fetchone() == (1,)
