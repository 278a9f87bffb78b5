"""A cancelled handler may await while it cleans up, but not for ever."""

import asyncio

import anyio
import psycopg
import pytest
from actionspec import cancellation
from actionspec.cancellation import with_time_to_clean_up
from actionspec.pipeline.calls import Call

pytestmark = pytest.mark.anyio


async def test_cleanup_that_awaits_is_not_cancelled_too():
    steps = []

    async def work():
        try:
            scope.cancel()
            await anyio.sleep_forever()
        finally:
            for step in range(3):
                await asyncio.sleep(0.001)
                steps.append(step)

    with anyio.CancelScope() as scope:
        await with_time_to_clean_up(work())
    assert steps == [0, 1, 2] and scope.cancelled_caught


async def test_work_that_ignores_its_cancellation_is_cancelled_again(monkeypatch):
    monkeypatch.setattr(cancellation, "SECONDS_TO_CLEAN_UP", 0.01)

    async def work():
        try:
            await anyio.sleep_forever()
        except asyncio.CancelledError:
            await anyio.sleep_forever()

    with anyio.move_on_after(0.01) as scope:
        await with_time_to_clean_up(work())
    assert scope.cancelled_caught


async def test_the_works_own_timeouts_do_not_put_its_cancellation_off(monkeypatch):
    monkeypatch.setattr(cancellation, "SECONDS_TO_CLEAN_UP", 3600)

    async def work():
        with anyio.move_on_after(0.001):
            await anyio.sleep_forever()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anyio.sleep_forever(), 0.001)
        scope.cancel()
        await anyio.sleep_forever()

    with anyio.CancelScope() as scope:
        await with_time_to_clean_up(work())
    assert scope.cancelled_caught


@pytest.mark.slow
@pytest.mark.parametrize("stopped_by", ["timeout", "client"])
async def test_psycopg_stops_its_query_in_the_database(project, postgres, stopped_by):
    timeout = "timeout: 0.5, " if stopped_by == "timeout" else ""
    spec = f"actions: {{wait: {{{timeout}description: W., caller: anyone, readOnly: true}}}}"
    handler = "async def wait(input, ctx):\n    await ctx.services.execute('SELECT pg_sleep(600)')"
    running = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    async with await psycopg.AsyncConnection.connect(postgres.url(), autocommit=True) as db:
        server = project.build(spec, handlers={"wait": handler}).server(services=db)
        async with server.running():
            with anyio.move_on_after(None if timeout else 0.5):
                assert (await server.call(Call("wait", {}))).tag == "Timeout"
        assert postgres.psql(running) == ["0"]
