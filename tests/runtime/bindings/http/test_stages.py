"""An `http` action passes the same stages as one with a handler."""

import json
import logging

import pytest
from actionspec import Caller
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT

from support.upstream import HANG_UP, Reply, calling

pytestmark = pytest.mark.anyio

SPEC = """
errors:
  Gone: {message: "{id} is gone.", fields: {id: string}}
actions:
  remove:
    caller: {scopes: [admin]}
    approval: always
    input: {id: string}
    http: {request: "DELETE /things/{id}"}
  pay:
    idempotencyKey: request_id
    input: {cents: integer, "request_id?": string}
    success: {id: integer}
    http:
      request: POST /payments
      headers: {Idempotency-Key: "{caller.id}/{request_id}"}
      body: [cents]
  sign_up:
    approval: always
    input: {name: string, password: {type: string, secret: true}}
    http: {request: POST /users, body: [name, password]}
  limited:
    rateLimit: 1/hour
    maxResultBytes: 20
    success: {text: string}
    http: {request: POST /notes}
  hooked:
    input: {id: string}
    success: {name: string}
    errors: [Gone]
    http: {request: "PUT /things/{id}", errors: {410: Gone}}
"""
HOOKS = """

async def authorize(caller, action, input, services):
    return getattr(input, "id", "") != "private"


async def around(call, proceed):
    from .errors import Gone

    if call.action != "hooked":
        return await proceed()
    if call.input.id == "cached":
        return {"name": "from the cache"}
    try:
        result = await proceed()
    except Gone as error:
        return {"name": f"the late {error.id}"}
    if call.input.id == "twice":
        await proceed()
    return result | {"extra": 1} if call.input.id == "wider" else {"name": result["name"].upper()}
"""
ADMIN = Caller("ada", ["admin"])


async def test_nothing_is_sent_for_a_call_that_is_turned_away(connect, api):
    async with connect(None) as calls:
        await calls.error("Unauthenticated", "remove", id="a")
        calls.caller = Caller("bob")
        await calls.error("Forbidden", "remove", id="a")
        calls.caller = ADMIN
        await calls.error("Forbidden", "remove", id="private")
        await calls.error("InvalidInput", "remove", id="..")
        assert calls.questions == []
        calls.approves = False
        await calls.error("ApprovalDenied", "remove", id="a")
        assert api.requests == []
        calls.approves = True
        await calls.ok("remove", id="a")
    assert [(r.method, r.target) for r in api.requests] == [("DELETE", "/things/a")]


async def test_limits_apply(calls, api):
    api.answer({"text": "x" * 20})
    await calls.error("ResultTooLarge", "limited")
    await calls.error("RateLimited", "limited")
    assert len(api.requests) == 1


async def test_a_key_goes_upstream_once_and_apart_for_each_caller(calls, api):
    api.respond = lambda request: Reply({"id": len(api.requests)})
    assert [await calls.ok("pay", cents=5, request_id="r1") for _ in "ab"] == [{"id": 1}] * 2
    await calls.error("Refusal", "pay", cents=6, request_id="r1")
    calls.caller = Caller("bob")
    assert await calls.ok("pay", cents=5, request_id="r1") == {"id": 2}
    await calls.ok("pay", cents=5)
    assert [r.headers.get("idempotency-key") for r in api.requests] == ["ada/r1", "bob/r1", None]


async def test_a_key_can_be_used_again_only_if_nothing_happened(calls, api):
    api.script(Reply(status=429), Reply(status=401), HANG_UP, Reply({"id": 1}))
    await calls.error("RateLimited", "pay", cents=5, request_id="r1")
    await calls.error("UpstreamFailed", "pay", cents=5, request_id="r1")
    for _ in range(2):
        error = await calls.error("UpstreamFailed", "pay", cents=5, request_id="r1")
        assert error["message"].endswith(MAY_HAVE_TAKEN_EFFECT)
    assert len(api.requests) == 3


async def test_a_write_is_audited_before_it_is_sent_and_no_secret_is_shown(built, api, caplog):
    caplog.set_level(logging.DEBUG)
    records, stored_at_arrival = [], []

    def respond(request):
        stored_at_arrival.extend(record["event"] for record in records)
        return Reply({"message": f"{request.json} {request.headers['authorization']}"}, 422)

    api.respond = respond
    server = built.server(settings={"base_url": api.url, "token": "t0ken"}, audit=records.append)
    async with calling(server, ADMIN) as calls:
        error = await calls.error("Refusal", "sign_up", name="zoe", password="hunter2")
    assert api.requests[0].json == {"name": "zoe", "password": "hunter2"}
    assert stored_at_arrival == ["started"]
    assert [records[1][key] for key in ("event", "approval", "outcome", "arguments")] == [
        "finished",
        "granted",
        "Refusal",
        {"name": "zoe", "password": "***"},
    ]
    shown = json.dumps([records, error, calls.questions, caplog.text])
    assert ("zoe" in error["message"], "hunter2" in shown, "t0ken" in shown) == (True, False, False)


async def test_around_gets_the_trimmed_result_or_the_declared_error(calls, api):
    assert await calls.ok("hooked", id="cached") == {"name": "from the cache"}
    assert api.requests == []
    api.answer({"name": "ada", "password_hash": "x"})
    assert await calls.ok("hooked", id="a") == {"name": "ADA"}
    await calls.error("InternalError", "hooked", id="wider")
    await calls.error("InternalError", "hooked", id="twice")
    assert [r.path for r in api.requests].count("/things/twice") == 1
    api.answer(status=410)
    assert await calls.ok("hooked", id="b") == {"name": "the late b"}
