"""What the pipeline asks of a store, on each kind."""

import asyncio
import random
from types import SimpleNamespace

import pytest
from actionspec.contract import Action
from actionspec.contract.rates import Rate
from actionspec.pipeline.store import Pool, Share, StoreFull, create_store, sqlite

pytestmark = pytest.mark.anyio

TASK = Action(
    description="", caller="anyone", read_only=True, approval="never", input={}, task=True
)


@pytest.fixture
async def store(location):
    store = create_store(location, [TASK])
    await store.check()
    yield store
    await store.close()


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(sqlite, "time", SimpleNamespace(time=lambda: now[0], monotonic=lambda: 0))
    return now


async def test_a_swap_needs_the_value_that_is_there(store):
    assert await store.swap("k", None, "", 60) is None
    assert await store.swap("k", None, "b", 60, durable=True) == ""
    assert await store.swap("k", "", "0", 60) == ""
    assert await store.swap("k", "other", None) == "0"
    assert await store.swap("k", "0", None) == "0"
    assert await store.get("k") is None


async def test_of_many_swaps_at_once_one_wins(store):
    held = await asyncio.gather(*(store.swap("k", None, str(n), 60) for n in range(50)))
    assert set(held) == {None, await store.get("k")}
    assert held.count(None) == 1


async def test_a_ticket_is_spent_once(store):
    await store.issue("ticket", 60)
    assert [await store.spend(name) for name in ("ticket", "ticket", "other")] == [
        True,
        False,
        False,
    ]


async def test_a_rate_counts_only_what_it_lets_through(store):
    rate = Rate(2, "minute")
    assert await store.hit("ada", rate, count=False) is None
    waits = [await store.hit("ada", rate) for _ in range(3)]
    assert waits[:2] == [None, None]
    assert 0 < waits[2] <= 60
    assert await store.hit("bob", rate) is None


async def test_no_owner_takes_a_whole_pool_and_what_ends_makes_room(store):
    pool, held = Pool("things", 16), []
    for owner in "abcdef":
        with pytest.raises(StoreFull):
            for number in range(17):
                await store.put(f"{owner}{number}", owner, 60, Share(pool, owner, 1))
        held.append(number)
    assert held == [8, 4, 2, 1, 1, 0]
    await store.delete("a0")
    await store.put("f0", "f", 0.05, Share(pool, "f", 1))
    await asyncio.sleep(0.1)
    assert "f" not in (await store.entries(pool)).values()
    await store.put("g0", "g", 60, Share(pool, "g", 1))
    assert len(await store.entries(pool)) == 16


async def test_an_owner_at_its_own_limit_can_still_change_an_entry(store):
    share = Share(Pool("things", 100, per_owner=2), "ada", 1)
    for key in "ab":
        await store.put(key, "old", 60, share)
    with pytest.raises(StoreFull):
        await store.put("c", "", 60, share)
    assert await store.swap("a", "old", "new", 60, share) == "old"
    assert await store.entries(share.pool) == {"a": "new", "b": "old"}


async def test_only_the_heaviest_owner_loses_entries(store):
    pool, draw = Pool("results", 100, evicts=True), random.Random(1)
    await store.put("light", "", 60, Share(pool, "bob", 10))
    for number in range(40):
        await store.put(str(number), "", 60 + number, Share(pool, "eve", draw.randint(1, 30)))
    kept = list(await store.entries(pool))
    assert (kept[0], kept[-1], "0" in kept) == ("light", "39", False)
    with pytest.raises(StoreFull):
        await store.put("huge", "", 60, Share(pool, "eve", 51))


async def test_a_window_moves_and_a_refused_call_does_not_count(clock):
    store, waits = sqlite.SqliteStore(None), []
    for clock[0] in (0, 40, 50, 60, 61, 100):
        waits.append(await store.hit("ada", Rate(2, "minute")))
    assert waits == [None, None, 10, None, 39, None]


async def test_callers_who_have_gone_leave_no_row(clock):
    store, pool = sqlite.SqliteStore(None), Pool("keys", 10**6)
    for clock[0] in range(0, 3000, 10):
        await store.hit(str(clock[0]), Rate(1, "minute"))
        await store.put(f"key {clock[0]}", "value", 60, Share(pool, str(clock[0])))
    for table in ("entries", "hits", "shares"):
        assert store._db.execute(f"SELECT count(*) FROM {table}").fetchone() == (6,)
