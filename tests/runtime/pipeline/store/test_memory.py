import tracemalloc
from types import SimpleNamespace

import pytest
from actionspec.contract.rates import Rate
from actionspec.pipeline.store import StoreFull, memory
from actionspec.pipeline.store.memory import MemoryStore

pytestmark = pytest.mark.anyio


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(memory, "time", SimpleNamespace(monotonic=lambda: now[0]))
    return now


async def test_a_window_moves_and_a_refused_call_does_not_count(clock):
    store, waits = MemoryStore(""), []
    for clock[0] in (0, 40, 50, 60, 61, 100):
        waits.append(await store.hit("ada", Rate(2, "minute")))
    assert waits == [None, None, 10, None, 39, None]


async def test_a_ticket_is_spent_once_and_only_in_its_time(clock):
    store = MemoryStore("")
    await store.issue("early", 60)
    await store.issue("late", 60)
    clock[0] = 59
    assert [await store.spend(name) for name in ("early", "early", "never")] == [True, False, False]
    clock[0] = 60
    assert not await store.spend("late")


async def test_callers_who_have_gone_are_forgotten(clock):
    store = MemoryStore("")
    tracemalloc.start()
    for number in range(5_000):
        clock[0] = number
        await store.hit("regular", Rate(100, "minute"))
        await store.hit(str(number), Rate(1, "minute"))
        await store.issue(f"ticket {number}", 60)
        await store.claim(str(number), f"key {number}", "value", 60)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000


async def test_values_give_way_to_newer_ones_and_claims_never_do(monkeypatch):
    monkeypatch.setattr(memory, "MAX_TABLE_BYTES", 10_000)
    store = MemoryStore("")
    await store.claim("ada", "key", "mine", 60)
    for number in range(20):
        await store.put(str(number), "x" * 1000, 60)
    await store.put("never fits", "x" * 20_000, 60)
    assert [n for n in range(20) if await store.get(str(n))] == list(range(13, 20))
    assert await store.claim("bob", "key", "his", 60) == "mine"


async def test_claims_are_bounded_and_one_owner_cannot_take_them_all(monkeypatch):
    monkeypatch.setattr(memory, "MAX_CLAIMS", 16)
    store, held = MemoryStore(""), []
    for owner in "abcdef":
        with pytest.raises(StoreFull):
            for number in range(17):
                await store.claim(owner, f"{owner}{number}", "", 60)
        held.append(number)
    assert held == [8, 4, 2, 1, 1, 0]
