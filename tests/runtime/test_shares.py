import asyncio
import random
from collections import Counter

import pytest
from actionspec.shares import EvictingPool, Slots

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


def pool_of(total, *items):
    pool = EvictingPool(total)
    for item in items:
        pool.put(item, owner=item[0])
    return pool


def test_the_owner_that_holds_most_loses_its_least_recently_used():
    pool = pool_of(3, "a1", "b1", "b2", "b3")
    pool.touch("b1")
    assert list(pool.evict()) == ["b2"]
    assert list(pool) == ["a1", "b3", "b1"]


def test_an_item_that_grows_keeps_its_place_and_counts_once():
    pool = pool_of(5, "a1", "a2")
    pool.put("a1", "a", 4)
    assert list(pool.evict()) == []
    pool.put("a1", "a", 5)
    assert list(pool.evict()) == ["a1"]


def test_items_in_use_are_spared_even_if_the_pool_stays_too_full():
    pool = pool_of(1, "b1", "b2", "a1")
    assert list(pool.evict(lambda item: item[0] != "b")) == ["a1"]
    assert list(pool) == ["b1", "b2"]
