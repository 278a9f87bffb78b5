import asyncio
import threading

import pytest
from actionspec import Caller

from support.upstream import Calls, Reply

pytestmark = pytest.mark.anyio

SPEC = """
actions:
  slow: {timeout: 120, http: {request: GET /slow}}
  slow_by_hand: {timeout: 120}
  quick: {timeout: 20, http: {request: GET /quick}}
"""
HANDLERS = {
    "slow_by_hand": """
        async def slow_by_hand(input, ctx):
            await ctx.upstream("api").get("/slow")
    """
}


@pytest.mark.parametrize("action", ["slow", "slow_by_hand"])
async def test_one_callers_slow_calls_leave_connections_for_another(calls, api, action):
    let_go = threading.Event()

    def respond(request):
        if request.path == "/slow":
            let_go.wait(120)
        return Reply({})

    api.respond = respond
    slow = asyncio.gather(*(calls.ok(action) for _ in range(210)))
    try:
        async with asyncio.timeout(60):
            while len(api.requests) < 100:
                await asyncio.sleep(0.01)
        await Calls(calls.server, Caller("bob")).ok("quick")
        assert len(api.requests) == 101
    finally:
        let_go.set()
    assert len(await slow) == 210
