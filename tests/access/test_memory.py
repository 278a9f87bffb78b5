import time
import tracemalloc

import pytest
from actionspec.pipeline.memory import Memory


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_a_window_moves_and_a_refused_call_does_not_count(clock):
    memory, waits = Memory(), []
    for clock[0] in (0, 40, 50, 60, 61, 100):
        waits.append(memory.hit("ada", 2, 60))
    assert waits == [None, None, 10, None, 39, None]


def test_a_counter_lasts_from_its_first_use(clock):
    memory, counts = Memory(), []
    for clock[0] in (0, 59, 60):
        counts.append(memory.incr("ticket", 60))
    assert counts == [1, 2, 1]


def test_callers_who_have_gone_are_forgotten(clock):
    memory = Memory()
    tracemalloc.start()
    for number in range(20_000):
        clock[0] = number
        memory.hit("regular", 100, 60)
        memory.hit(str(number), 1, 60)
        memory.incr(str(number), 60)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000
