import asyncio
import random
from collections import Counter

import pytest
from actionspec.shares import Slots

pytestmark = pytest.mark.anyio


async def test_a_free_slot_goes_to_the_owner_that_holds_least():
    slots = Slots(4)
    for owner in "aabc":
        await slots.acquire(owner)
    waiting = {owner: asyncio.create_task(slots.acquire(owner)) for owner in "ad"}
    await asyncio.sleep(0)
    slots.release("b")
    await waiting["d"]
    assert not waiting["a"].done()
    waiting["a"].cancel()


async def test_no_slot_is_lost_or_given_twice_whenever_calls_are_cancelled():
    rng, slots, held, served = random.Random(3), Slots(6), Counter(), []

    async def call(owner):
        async with slots.hold(owner):
            held[owner] += 1
            try:
                assert held[owner] <= 3
                assert held.total() <= 6
                await asyncio.sleep(0)
                served.append(owner)
            finally:
                held[owner] -= 1

    calls = [asyncio.create_task(call(rng.choice("aaaabcdefg"))) for _ in range(400)]
    for _ in range(150):
        await asyncio.sleep(0)
        for each in rng.sample(calls, 2):
            each.cancel()
    await asyncio.wait(calls, timeout=30)
    assert all(each.cancelled() or each.result() is None for each in calls)
    assert 100 < len(served) < 400
    assert (slots.budget.free, slots.waiting) == (6, {})
