"""A database that is slow, down, restarted or cut off."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing

import anyio
import pytest
from actionspec.bindings.sql.driver import POOL_SIZE
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT
from actionspec.pipeline.calls import Call
from actionspec.testing import Harness

from support.databases import ADA, BOB, BUMP, CENTS, ENDLESS, NO_EFFECT, error, value

pytestmark = pytest.mark.anyio

ACTIONS = {
    "get": {"success": "integer", "sql": {"query": CENTS}},
    "bump": {"input": {"key": "string"}, "idempotencyKey": "key", "sql": {"query": BUMP}},
}
RUNNING = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND state = 'active'"


def slow(db):
    return ENDLESS if db.is_sqlite else "SELECT 1 FROM pg_sleep(600)"


async def until(holds):
    with anyio.fail_after(30):
        while not await anyio.to_thread.run_sync(holds):
            await anyio.sleep(0.02)


async def until_ready(server):
    with anyio.fail_after(30):
        while not await server.is_ready():
            await anyio.sleep(0.1)


async def test_a_timeout_stops_the_statement_and_rolls_back(db):
    stall = {"timeout": 0.3, "sql": {"query": [BUMP, slow(db)]}}
    async with db.serve(ACTIONS | {"stall": stall}) as host:
        assert await error(host, "stall") == {
            "_tag": "Timeout",
            "message": f"The action ran out of time. {NO_EFFECT}",
        }
        # This would wait for the other's lock.
        assert (await host.call("bump", {"key": "k"})).ok
    assert db.value(CENTS) == "101"


def is_locked(db):
    if not db.is_sqlite:
        return db.value(f"{RUNNING} AND wait_event = 'PgSleep'") != "0"
    with closing(sqlite3.connect(db.url, timeout=0)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


async def test_a_cancellation_stops_the_statement_and_rolls_back(db):
    stall = {"timeout": 600, "sql": {"query": [BUMP, slow(db)]}}
    async with db.serve(ACTIONS | {"stall": stall}) as host:
        call = asyncio.create_task(host.server.call(Call("stall", {}, caller=ADA)))
        await until(lambda: is_locked(db))
        call.cancel()
        await until(lambda: not is_locked(db))
        assert await value(host, "get") == 100


async def test_sqlite_waits_for_another_writer_within_the_timeout(lite):
    actions = ACTIONS | {"hasty": {"timeout": 0.2, "sql": {"query": BUMP}}}
    async with lite.serve(actions) as host:
        with closing(sqlite3.connect(lite.url)) as other:
            other.execute("BEGIN IMMEDIATE")
            patient = asyncio.create_task(host.call("bump", {"key": "k"}))
            assert (await error(host, "hasty"))["_tag"] == "Timeout"
        assert (await patient).ok
    assert lite.value(CENTS) == "101"


@pytest.mark.slow
async def test_one_callers_slow_queries_leave_connections_for_another(pg):
    pg.build(ACTIONS | {"get_slowly": {"timeout": 600, "sql": {"query": slow(pg)}}})
    server = pg.server()
    async with Harness(server, caller=BOB) as bob, anyio.create_task_group() as group:
        for _ in range(2 * POOL_SIZE):
            group.start_soon(server.call, Call("get_slowly", {}, caller=ADA))
        await until(lambda: int(pg.value(RUNNING)) >= POOL_SIZE // 2)
        assert await value(bob, "get") == 100
        assert int(pg.value(RUNNING)) == POOL_SIZE // 2
        group.cancel_scope.cancel()
    await until(lambda: pg.value(RUNNING) == "0")


@pytest.mark.slow
async def test_a_database_that_is_down_at_the_start_or_restarts_is_found_again(pg, caplog):
    pg.build(ACTIONS | {"get_wrong": {"success": "integer", "sql": {"query": "SELECT 'a' || 'b'"}}})
    pg.postgres.stop()
    try:
        assert "does not answer" in (await pg.server().check())[0]
        async with Harness(pg.server(), caller=ADA) as host:
            assert "does not answer" in caplog.text
            for key in ("first", "second"):
                failure = await error(host, "bump", key=key)
                message = "The database `shop` could not be reached, or closed the connection."
                assert failure == {"_tag": "UpstreamFailed", "message": f"{message} {NO_EFFECT}"}
                assert not await host.server.is_ready()
                await anyio.to_thread.run_sync(pg.postgres.start)
                await until_ready(host.server)
                assert (await host.call("bump", {"key": key})).ok
                assert "does not fit this action" in (await error(host, "get_wrong"))["message"]
                await anyio.to_thread.run_sync(pg.postgres.stop)
    finally:
        pg.postgres.stop()
        pg.postgres.start()
    assert pg.value(CENTS) == "102"


@asynccontextmanager
async def cutting(pg, text, *, delivers):
    """A proxy that drops the first connection to send `text`, and may deliver it first."""
    armed = [True]

    async def relay(source, target, watches):
        while data := await source.read(2**16):
            if watches and armed and text in data:
                armed.clear()
                target.write(data * delivers)
                break
            target.write(data)
        target.close()

    async def connect(reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", pg.postgres.port)
        answers = asyncio.create_task(relay(from_server, writer, False))
        await relay(reader, to_server, True)
        answers.cancel()
        writer.close()

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as proxy:
        pg.url = pg.postgres.url(port=proxy.sockets[0].getsockname()[1]) + "?sslmode=disable"
        yield


@pytest.mark.slow
async def test_a_connection_that_drops_before_the_commit_had_no_effect(pg):
    query = [BUMP, "SELECT {key}::text"]
    async with (
        cutting(pg, b"the-key", delivers=True),
        pg.serve({"bump": ACTIONS["bump"] | {"sql": {"query": query}}}) as host,
    ):
        assert (await error(host, "bump", key="the-key"))["message"].endswith(NO_EFFECT)
        assert (await host.call("bump", {"key": "the-key"})).ok
    assert pg.value(CENTS) == "101"


@pytest.mark.slow
@pytest.mark.parametrize("delivers", [False, True])
async def test_a_connection_that_drops_during_the_commit_may_have_had_one(pg, delivers):
    async with cutting(pg, b"COMMIT", delivers=delivers), pg.serve(ACTIONS) as host:
        for _ in range(2):
            assert MAY_HAVE_TAKEN_EFFECT in (await error(host, "bump", key="k"))["message"]
        await until(lambda: pg.value(CENTS) == str(100 + delivers))
        assert (await host.call("bump", {"key": "another"})).ok


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("battery@", "wrong@", "password authentication failed"),
        ("battery@", "ba/ttery@", "not valid"),
    ],
)
async def test_a_wrong_url_stops_the_start_and_is_not_repeated(pg, old, new, says):
    pg.url = pg.url.replace(old, new)
    [problem] = await pg.problems(ACTIONS)
    assert says in problem
    assert "cannot be used" in problem
    assert "horse" not in problem
