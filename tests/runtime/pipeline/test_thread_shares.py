import asyncio
import threading

import pytest
from actionspec import Caller

from support.serving import until

pytestmark = pytest.mark.anyio

BOB = Caller("bob")


@pytest.mark.parametrize("place", ["handler", "authorize"])
async def test_one_callers_blocking_calls_leave_threads_for_another(serve, place):
    let_go, blocked = threading.Event(), []

    def block(caller):
        if caller.id != "bob":
            blocked.append(caller)
            let_go.wait(60)
        return True

    def handler(input, ctx):
        return place != "handler" or block(ctx.caller)

    authorize = (lambda caller, *_: block(caller)) if place == "authorize" else None
    async with serve(handler, authorize=authorize) as call:
        heavy = asyncio.gather(*(call("patient_sync") for _ in range(100)))
        try:
            await until(lambda: len(blocked) >= 40)
            async with asyncio.timeout(30):
                assert (await call("patient_sync", caller=BOB)).value is True
            assert len(blocked) == 40
        finally:
            let_go.set()
        assert [outcome.value for outcome in await heavy] == [True] * 100


async def test_threads_that_hang_count_only_against_their_own_caller(serve):
    let_go, hung = threading.Event(), []

    def handler(input, ctx):
        if ctx.caller.id != "bob":
            hung.append(1)
            let_go.wait(60)
        return "done"

    async with serve(handler) as call:
        try:
            heavy = [asyncio.create_task(call("patient_sync")) for _ in range(45)]
            await until(lambda: len(hung) >= 40)
            for running in heavy[:40]:
                running.cancel()
            assert [(await waiting).tag for waiting in heavy[40:]] == ["RateLimited"] * 5
            assert (await call("patient_sync", caller=BOB)).value == "done"
        finally:
            let_go.set()
