"""Streamable HTTP itself: when a reply streams, what a session holds, and what is refused."""

import asyncio
import gc
import json

import pytest
from actionspec import Caller
from actionspec.http import HttpApp, reply
from actionspec.http.peer import HttpPeer
from actionspec.http.sessions import SealedIds
from actionspec.testing import REVISIONS

from support.serving import OverHttp, notification, served_here, until

pytestmark = pytest.mark.anyio

OLD = REVISIONS[-1]
JSON, EVENTS = "application/json", "text/event-stream"


class Undecided(OverHttp):
    """Shows a form, and leaves it open."""

    async def received(self, message):
        if message.get("method") == "elicitation/create":
            self.questions.append(message)
        else:
            await super().received(message)


@pytest.mark.parametrize("sessions", [True, False])
@pytest.mark.parametrize("revision", REVISIONS)
async def test_a_reply_streams_only_once_there_is_progress(teller, revision, sessions):
    async with (
        served_here(teller.app(sessions=sessions)) as url,
        OverHttp(url, revision=revision) as host,
    ):
        for code, token, media, reported in [
            ("pass", {"progressToken": 7}, JSON, []),
            ("await ctx.progress(1)", {}, JSON, []),
            ("await ctx.progress(1)", {"progressToken": 7}, EVENTS, [1]),
        ]:
            arguments = {"code": code + "\nreturn ['a\\u2028b']"}
            assert (await host.call("look", arguments, _meta=token)).value == ["a\u2028b"]
            assert host.response.headers["content-type"] == media
            assert [sent["params"]["progress"] for sent in host.notifications] == reported


@pytest.mark.parametrize(("accept", "ping"), [(JSON, b" "), (f"{JSON}, {EVENTS}", b": ping")])
async def test_a_long_call_is_pinged_so_that_proxies_keep_it(
    teller, monkeypatch, seen, accept, ping
):
    monkeypatch.setattr(reply, "KEEP_ALIVE_SECONDS", 0.01)
    code = "while not seen: await asyncio.sleep(0.01)\nreturn 'late'"
    async with served_here(teller.app()) as url, OverHttp(url) as host:
        call = host.message("tools/call", {"name": "look", "arguments": {"code": code}})
        headers = host.headers(call) | {"accept": accept}
        async with host.http.stream("POST", url, json=call, headers=headers) as response:
            seen.append("go")
            body = await response.aread()
    assert body.startswith(ping)
    assert b'"structuredContent":"late"' in body


async def test_a_handler_that_only_reports_progress_can_be_cancelled(teller, seen):
    code = "seen.append(0)\nwhile True: await ctx.progress(time.monotonic())"
    async with served_here(teller.app()) as url, OverHttp(url, revision=OLD) as host:
        call = asyncio.create_task(host.call("look", {"code": code}, _meta={"progressToken": 1}))
        await until(lambda: seen)
        await host.send(notification("cancelled", requestId="2"))
        assert (await call).message["error"]["code"] == -32800


async def test_another_session_can_neither_cancel_a_call_nor_answer_its_question(teller, seen):
    async with (
        served_here(teller.app()) as url,
        Undecided(url, revision=OLD, approve=True) as host,
        OverHttp(url, revision=OLD) as other,
    ):
        call = asyncio.create_task(host.call("pay_if_asked", {"code": "seen.append(1)"}))
        await until(lambda: host.questions)
        answer = {"jsonrpc": "2.0", "id": host.questions[0]["id"]}
        await other.send(answer | {"result": {"action": "decline"}})
        await other.send(notification("cancelled", requestId=2))
        await host.send(answer | {"result": {"action": "accept", "content": {"approve": True}}})
        assert (await call).ok
    assert seen == [1]


async def test_a_question_that_times_out_is_withdrawn(teller, seen):
    app = teller.app(server={"approval_seconds": 0.05})
    async with served_here(app) as url, Undecided(url, revision=OLD, approve=True) as host:
        assert not (await host.call("pay_if_asked", {"code": "seen.append(1)"})).ok
    assert host.notifications == [notification("cancelled", requestId=host.questions[0]["id"])]
    assert seen == []


async def test_ending_a_session_ends_a_call_that_waits_for_an_answer(teller, seen):
    async with served_here(teller.app()) as url, Undecided(url, revision=OLD, approve=True) as host:
        call = asyncio.create_task(host.call("pay_if_asked", {"code": "seen.append(1)"}))
        await until(lambda: host.questions)
        assert (await host.http.delete(url, headers=host.headers({}))).status_code == 200
        assert not (await call).ok
        await host.call("look", {"code": "seen.append(1)"})
        assert host.response.status_code == 404
    assert seen == []


async def test_without_sessions_the_id_tells_any_replica_who_the_client_is(teller):
    name = {"code": "return [ctx.client and ctx.client.name]"}
    async with (
        served_here(teller.app(sessions=False)) as first,
        served_here(teller.app(sessions=False)) as second,
        OverHttp(first, revision=OLD) as host,
    ):
        host.url = second
        assert (await host.call("look", name)).value == ["actionspec.testing"]
        assert (await host.http.delete(second, headers=host.headers({}))).status_code == 405
        for unreadable in (host.session_id[:-8], "x" * 9000, None):
            host.session_id = unreadable
            assert (await host.call("look", name)).value == [None]


@pytest.mark.parametrize("modes", [None, {}, {"url": {}}, {"form": {}, "url": {}}])
async def test_a_sealed_id_keeps_the_elicitation_modes_and_fits_a_header(teller, modes):
    server = teller.server()
    capabilities = {} if modes is None else {"elicitation": modes}
    client = dict.fromkeys(["name", "version", "title", "description"], "😀" * 5000)
    hello = {"protocolVersion": OLD, "capabilities": capabilities, "clientInfo": client}
    async with server.running():
        sealed = SealedIds(server).seal(hello)
        connection = SealedIds(server).connection(sealed, OLD)
    assert len(sealed) < 4000
    assert connection.client_capabilities.model_dump(exclude_none=True) == capabilities


@pytest.mark.parametrize("revision", [REVISIONS[0], OLD])
async def test_what_is_not_one_message_in_json_is_refused_with_its_id(teller, revision):
    app = teller.app(tokens=None, server={"actions": ["look"]})
    async with served_here(app) as url, OverHttp(url, revision=revision) as host:
        listing = host.message("tools/list")
        for body, media, code, request_id in [
            (b'{"id": 1', JSON, -32700, None),
            (b'{"id": 1, "method": "\\ud800"}', JSON, -32700, 1),
            (b'{"id": "\\ud800", "method": "ping"}', JSON, -32700, None),
            (json.dumps([listing]), JSON, -32600, None),
            (json.dumps(listing | {"id": True}), JSON, -32600, None),
            (json.dumps(listing | {"params": []}), JSON, -32600, listing["id"]),
            (json.dumps(listing), "text/plain", -32600, listing["id"]),
        ]:
            headers = host.headers(listing) | {"content-type": media}
            response = await host.http.post(url, content=body, headers=headers)
            refusal = response.json()
            assert response.status_code == 400
            assert (refusal["error"]["code"], refusal["id"]) == (code, request_id)


async def test_a_request_of_a_2025_revision_needs_its_session(teller):
    async with served_here(teller.app()) as url, OverHttp(url, revision=OLD) as host:
        for host.session_id, status in [(None, 400), ("unknown", 404)]:
            assert not (await host.request("ping")).ok
            assert host.response.status_code == status


IN_TWO_TENANTS = {
    "acme": Caller("ada", claims={"org": "acme", "exp": 1}),
    "renewed": Caller("ada", ["more"], {"org": "acme", "exp": 2}),
    "beta": Caller("ada", claims={"org": "beta", "exp": 1}),
}


@pytest.mark.parametrize("server", ["{}", '{tenant: "{caller.claims.org}"}'])
async def test_a_session_outlives_its_token_and_stays_in_its_tenant(project, server):
    action = "{description: Does nothing., caller: authenticated, readOnly: true}"
    project.build(f"server: {server}\nactions:\n  look: {action}\n")
    app = HttpApp(project.server(), tokens=IN_TWO_TENANTS)
    async with served_here(app) as url, OverHttp(url, revision=OLD, token="acme") as host:
        host.token = "beta"
        assert (await host.http.delete(url, headers=host.headers({}))).status_code == 404
        for host.token, status in [("beta", 404), ("renewed", 200)]:
            await host.request("ping")
            assert host.response.status_code == status


@pytest.mark.parametrize("revision", [REVISIONS[0], OLD])
async def test_a_request_is_freed_without_waiting_for_the_garbage_collector(teller, revision):
    """Otherwise large bodies would pile up, uncounted by any limit."""

    def peers():
        return [each for each in gc.get_objects() if type(each) is HttpPeer]

    async with (
        served_here(teller.app()) as url,
        OverHttp(url, revision=revision, token="ada") as host,
    ):
        gc.collect()
        gc.disable()
        try:
            before = len(peers())
            for code in ("pass", "await asyncio.sleep(0.05)", "raise Forbidden(scopes=['more'])"):
                await host.call("statement", {"code": code})
            await host.call("open_vault")
            await host.call("look", {"code": 1})
            await host.http.post(url, json=[], headers=host.headers({"method": "ping"}))
            await host.http.get(url.replace("mcp", "health"))
            assert len(peers()) == before
        finally:
            gc.enable()
