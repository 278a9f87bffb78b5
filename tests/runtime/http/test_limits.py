"""No one client can use up the sessions, the memory, the connections or the log."""

import asyncio
import logging
import socket
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest
from actionspec import Caller
from actionspec.commands import logs
from actionspec.http import bodies, sessions
from actionspec.testing import REVISIONS

from support.serving import OverHttp, served, served_here, until

pytestmark = pytest.mark.anyio

OLD = REVISIONS[1]
FINE = {"code": "return 1"}


def head(path, length, *more):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *more]
    return "\r\n".join([*lines, "Content-Type: application/json", "", ""]).encode()


@pytest.fixture
async def send_raw():
    """Send bytes on a new connection, and give its reader."""
    writers = []

    async def send(url, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writers.append(writer)
        writer.write(data)
        await writer.drain()
        return reader

    yield send
    for writer in writers:
        writer.close()


async def status(reader):
    async with asyncio.timeout(20):
        return (await reader.readline())[9:12].decode()


async def test_a_session_cannot_be_large(teller):
    async with served_here(teller.app()) as url, OverHttp(url, revision=OLD) as host:
        client = {"name": "x" * 2**17, "version": "1"}
        hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": client}
        assert "65536 bytes" in (await host.request("initialize", hello)).text
        assert host.response.status_code == 413


async def test_too_many_sessions_end_those_of_whoever_has_most(teller, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SIGNED_OUT", 4)
    app = teller.app()
    async with (
        served_here(app, trust_proxies=["127.0.0.1"]) as url,
        OverHttp(url, revision=OLD, token="ada") as member,
        OverHttp(url, revision=OLD) as visitor,
        OverHttp(url, revision=OLD) as flood,
    ):
        flood.http.headers["x-forwarded-for"] = "192.0.2.1"
        await flood.http.delete(url, headers=flood.headers({}))
        opened = []
        for _ in range(10):
            await flood.handshake()
            opened.append(flood.session_id)
        assert (await member.call("look", FINE)).ok
        assert (await visitor.call("look", FINE)).ok
        for session, expected in [(opened[0], 404), (opened[-1], 200)]:
            flood.session_id = session
            await flood.call("look", FINE)
            assert flood.response.status_code == expected
        assert len(app._mcp._sessions._by_id) == 5


async def test_an_idle_session_ends_and_initialize_opens_another(teller, monkeypatch):
    async with served_here(teller.app()) as url, OverHttp(url, revision=OLD) as host:
        with monkeypatch.context() as hurried:
            hurried.setattr(sessions, "IDLE_SECONDS", 0)
            await host.call("look", FINE)
        stale = host.session_id
        assert host.response.status_code == 404
        await host.handshake()
        assert host.session_id != stale
        assert (await host.call("look", FINE)).ok


async def test_a_request_has_a_deadline_to_arrive_and_a_call_has_none(
    teller, monkeypatch, send_raw
):
    monkeypatch.setattr(bodies, "SECONDS_TO_ARRIVE", 0.3)
    async with served_here(teller.app()) as url, OverHttp(url) as host, OverHttp(url) as idle:
        slow = asyncio.create_task(host.call("look", {"code": "await asyncio.sleep(1.5)"}))
        starts = [b"", b"POST /mcp HTTP/1.1\r\nHo", head("/mcp", 9), head("/api/look", 9) + b"{"]
        readers = [await send_raw(url, start) for start in starts]
        assert [await status(reader) for reader in readers] == ["", "408", "408", "408"]
        assert (await slow).ok
        before = idle.response.extensions["network_stream"].get_extra_info("client_addr")
        await idle.call("look", FINE)
        assert idle.response.extensions["network_stream"].get_extra_info("client_addr") == before


async def test_where_all_is_protected_a_401_does_not_wait_for_the_body(teller, send_raw):
    async with served_here(teller.app(server={"actions": ["statement"]})) as url:
        for path, size in [("/mcp", 2**22), ("/mcp", 9), ("/api/statement", 2**22)]:
            assert await status(await send_raw(url, head(path, size) + b"{")) == "401"


async def test_stalled_uploads_make_way_for_live_ones(teller, monkeypatch, send_raw):
    monkeypatch.setattr(bodies, "_MAX_UNFINISHED", 2)
    size = 2**20
    async with served_here(teller.app(max_request_bytes=size)) as url, OverHttp(url) as host:
        most = b" " * (size - 10)
        member = await send_raw(url, head("/mcp", size, "Authorization: Bearer ada") + most)
        stalled = [await send_raw(url, head("/mcp", size) + most) for _ in range(3)]
        assert await status(stalled[0]) == "503"
        assert (await host.call("look", {"code": "return 1 #" + "x" * (size // 2)})).ok
        waiting = asyncio.create_task(status(member))
        await asyncio.sleep(0.05)
        assert not waiting.done()
    assert await waiting == "503", "a shutdown does not wait for it"


async def test_large_calls_in_flight_are_bounded_and_others_go_on(teller, monkeypatch, seen):
    monkeypatch.setattr(bodies, "_MAX_IN_USE", 1)
    padding = " #" + "x" * 600_000
    waits = "seen.append(1)\nwhile seen: await asyncio.sleep(0.01)"
    large = {"code": "pass" + padding}
    async with served_here(teller.app(max_request_bytes=2**20)) as url, OverHttp(url) as host:
        first = asyncio.create_task(host.call("look", {"code": waits + padding}))
        await until(lambda: seen)
        assert "too many large requests" in (await host.call("look", large)).text
        assert (await host.http.post(url.replace("mcp", "api/look"), json=large)).status_code == 503
        assert (await host.call("look", FINE)).ok
        async with OverHttp(url, token="ada") as member:
            assert (await member.call("look", large)).ok
        seen.clear()
        assert (await first).ok
        assert (await host.call("look", large)).ok


async def test_one_caller_cannot_take_all_the_room_for_large_calls(teller, monkeypatch, seen):
    monkeypatch.setattr(bodies, "_MAX_IN_USE", 1)
    padding = " #" + "x" * 400_000
    waits = {"code": "seen.append(1)\nwhile seen: await asyncio.sleep(0.01)" + padding}
    large = {"code": "pass" + padding}
    tokens = {name: Caller(name) for name in ("ada", "bob")}
    async with (
        served_here(teller.app(max_request_bytes=2**20, tokens=tokens)) as url,
        OverHttp(url, token="ada") as ada,
        OverHttp(url, token="bob") as bob,
    ):
        first = asyncio.create_task(ada.call("look", waits))
        await until(lambda: seen)
        assert "too many large requests" in (await ada.call("look", large)).text
        assert (await bob.call("look", large)).ok
        seen.clear()
        assert (await first).ok


async def test_headers_have_a_limit(teller, send_raw):
    async with served_here(teller.app()) as url:
        endless = await send_raw(url, b"GET /health HTTP/1.1\r\nX: " + b"x" * 2**16)
        assert await status(endless) == "431"


async def test_an_offer_of_http_2_is_declined_and_its_body_kept(teller, send_raw):
    body = b'{"code": "return 41 + 1"}'
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAA"]
    async with served_here(teller.app()) as url:
        reader = await send_raw(url, (head("/api/look", len(body), *offer) + body) * 2)
        for _ in range(2):
            assert await status(reader) == "200"
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n42"), 20)


FEW_FILES = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
runpy.run_module("generated.demo", run_name="__main__", alter_sys=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on open files")
@pytest.mark.slow
async def test_silent_connections_and_many_calls_leave_a_process_serving(teller):
    flags = teller.http("--max-calls", 2, "--keep-alive-seconds", 1)[3:]
    with (
        served([sys.executable, "-c", FEW_FILES, *flags], cwd=teller.root) as server,
        ExitStack() as stack,
    ):
        address = "127.0.0.1", urlsplit(server.url).port
        for number in range(400):
            connection = stack.enter_context(socket.create_connection(address))
            connection.sendall(b"not HTTP\r\n" if number % 4 == 0 else b"")
        async with httpx2.AsyncClient(base_url=server.root, timeout=30) as http:
            slow = {"code": "await asyncio.sleep(1)"}
            calls = await asyncio.gather(*(http.post("/api/look", json=slow) for _ in range(3)))
        assert sorted(call.status_code for call in calls) == [200, 200, 429]

        idle = stack.enter_context(socket.create_connection(address, timeout=20))
        idle.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert idle.makefile("rb").read().endswith(b'{"status":"ok"}')
    assert "Too many open files" not in server.log
    assert server.log.count("Invalid HTTP request") <= 2 * logs.MAX_REPEATS


def test_only_the_libraries_lines_are_held_back_and_cut():
    def passed(name):
        records = [logging.makeLogRecord({"name": name, "msg": "x" * 9000}) for _ in range(50)]
        for record in records:
            record.created = 0
        return [
            len(record.getMessage()) for record in filter(logs._LibraryRateLimit().filter, records)
        ]

    assert passed("actionspec.calls") == [9000] * 50
    assert len(passed("mcp.server")) == logs.MAX_REPEATS
    assert max(passed("asyncio")) < 2100
