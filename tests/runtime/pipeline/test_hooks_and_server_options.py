"""`around`, settings, and the keys of `server` that shape what a caller sends and gets."""

import asyncio

import pytest
from actionspec import Caller, Refusal
from actionspec.pipeline.calls import Call

from support.approvals import CAN_RETURN

pytestmark = pytest.mark.anyio


async def echo(input, ctx):
    return input


async def test_around_sees_the_call_after_approval_and_is_held_to_the_contract(serve):
    seen = []

    async def around(call, proceed):
        seen.append(call.action)
        if call.action == "admin":
            raise Refusal(f"Not for {call.ctx.caller.id}.")
        return [call.input.model_dump(), await proceed()]

    async with serve(echo, around=around) as call:
        assert (await call("write", {"count": 1})).value == [{"count": 1}] * 2
        assert (await call("typed")).tag == "InternalError"
        assert (await call("admin", {}, Caller("bo", ["admin"]))).body["message"] == "Not for bo."
        await call("pay_asked", {"amount": 1}, approval=CAN_RETURN)
        await call("write", {"count": "x"})
    assert seen == ["write", "typed", "admin"]


async def test_around_may_repeat_a_read_but_not_a_write(serve, caplog):
    runs = []

    async def handler(input, ctx):
        runs.append(type(input).__name__)

    async def twice(call, proceed):
        return await asyncio.gather(proceed(), proceed())

    async with serve(handler, around=twice) as call:
        assert (await call("read")).value == [None, None]
        assert (await call("write")).tag == "InternalError"
    assert runs == ["ReadInput", "ReadInput", "WriteInput"]
    assert "may proceed only once" in caplog.text


async def test_around_is_inside_the_timeout(serve):
    async with serve(echo, around=lambda call, proceed: asyncio.sleep(60)) as call:
        assert (await call("read_fast")).tag == "Timeout"


async def test_an_errors_text_takes_settings_and_the_caller(serve, bank):
    async def closed(input, ctx):
        raise bank.module("demo.errors").Closed

    admin = Caller("bo", ["admin"], {"org": "b"})
    async with serve(closed, settings={"branch": "south"}) as call:
        expected = {"_tag": "Closed", "message": "south is closed to ada of acme."}
        assert (await call("write")).body == expected
        assert (await call("write", {}, admin)).body["remediation"] == {"suggestedTool": "admin"}
        assert (await call("write", {}, Caller("cy"))).tag == "Forbidden"


async def test_a_caller_is_told_only_of_what_it_may_call(serve):
    admin = Caller("bo", ["admin"])
    async with serve(echo) as call:
        assert set(call.server.permitted(None)) == {"read", "read_sync", "read_fast", "other_sync"}
        assert call.server.actions.keys() - call.server.permitted(Caller("cy")) == {"admin"}
        assert "Did you mean" not in (await call("admn")).text
        assert "Did you mean `admin`" in (await call("admn", {}, admin)).text
        assert (await call("admin")).body["scopes"] == ["admin"]


async def test_arguments_are_repaired_and_ignored_only_where_they_would_be_refused(serve):
    sent = {"limit": None, "filter": '{"state": "open"}', "hint": "[1]"}
    async with serve(echo) as call:
        assert (await call("read", sent)).value == {"filter": {"state": "open"}, "hint": "[1]"}
        assert (await call("write", {"count": "3", "hint": "x"})).value == {"count": 3}
        assert (await call("write", {"count": None})).tag == "InvalidInput"


async def test_a_result_over_the_limit_gives_both_sizes(serve):
    results = ["é" * 5, "é" * 6, ["x" * 2000]]

    async def handler(input, ctx):
        return results.pop(0)

    async with serve(handler) as call:
        assert (await call("read_fast")).value == "é" * 5
        read, write = (await call("read_fast")).body, (await call("write")).body
    assert (read["_tag"], read["size"], read["limit"]) == ("ResultTooLarge", 12, 10)
    assert (write["size"], write["limit"]) == (2004, 2000)
    assert ["do not repeat" in body["message"] for body in (read, write)] == [False, True]


OWN_NAMES = """
settings: {greeting: string}
types: {Settings: {fields: {theme: string}}}
errors: {UpstreamFailed: {message: "Mine: {why}", status: 409, fields: {why: string}}}
actions:
  act:
    description: Acts.
    caller: anyone
    readOnly: false
    approval: conditional
    question: {from: handler}
    input: Settings
    errors: [UpstreamFailed]
  question: {description: Asks., caller: anyone, readOnly: true}
"""
ACT = """
from ..context import Context
from ..errors import UpstreamFailed
from ..models import Settings


async def act(input: Settings, ctx: Context) -> None:
    raise UpstreamFailed(why=f"{ctx.services} {ctx.settings.greeting} {input.theme}")


async def needs_approval(input: Settings, ctx: Context) -> bool:
    return False


async def question(input: Settings, ctx: Context) -> str:
    return str(ctx.settings.theme)
"""
LIFESPAN = """
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

Services = str
authorize = verify_token = features = None


@asynccontextmanager
async def lifespan(settings: Any) -> AsyncIterator[Services]:
    yield settings.greeting.upper()
"""


async def test_settings_reach_handlers_typed_and_a_users_own_names_win(project, monkeypatch):
    project.build(OWN_NAMES)
    assert "async def question(" in (project.root / "generated/demo/handlers/act.py").read_text()
    project.write("generated/demo/handlers/act.py", ACT)
    project.write("generated/demo/hooks.py", LIFESPAN)
    complaint, summary = project.complaints().splitlines()
    assert 'has no attribute "theme"' in complaint, summary
    with pytest.raises(ValueError, match="greeting is missing; set DEMO_GREETING"):
        project.server()
    monkeypatch.setenv("DEMO_GREETING", "hi")
    async with (server := project.server()).running():
        failure = await server.call(Call("act", {"theme": "dark"}))
    assert (failure.status, failure.body["message"]) == (409, "Mine: HI hi dark")


def test_a_server_starts_only_on_the_contract_that_it_was_built_with(project):
    spec = "actions: {act: {description: Acts., caller: %s, readOnly: true}}"
    file = project.root / "generated/demo/contract.json"
    project.build(spec % "anyone")
    public = file.read_bytes()
    project.build(spec % "authenticated")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert not project.server().actions["act"].public
    file.write_bytes(public)
    with pytest.raises(ValueError, match="run `codegen build`"):
        project.server()
    done = project.run(*project.command("call", "act"))
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "run `codegen build`" in done.stderr
    assert "Traceback" not in done.stderr
