"""A store's counters in this process.

`limits` has such a storage, but it keeps the key of every caller for good, and a thread of its own
goes through them all after each call. Here a call drops what has expired, and looks at no more.
"""

import time
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from typing import TypeAlias, TypeVar

T = TypeVar("T")

_Table: TypeAlias = OrderedDict[str, tuple[float, T]]
"""Each key's expiry and value. All last equally long, so they expire from the front."""


class Memory:
    def __init__(self) -> None:
        self._counters: defaultdict[int, _Table[int]] = defaultdict(OrderedDict)
        self._calls: defaultdict[int, _Table[list[float]]] = defaultdict(OrderedDict)

    def incr(self, key: str, seconds: int, amount: int = 1) -> int:
        """Add to a counter, which lasts `seconds` from when it is first added to."""
        now = time.monotonic()
        counters = _current(self._counters[seconds], now)
        expiry, count = counters.get(key, (now + seconds, 0))
        counters[key] = expiry, count + amount
        return count + amount

    def hit(self, key: str, most: int, seconds: int) -> float | None:
        """Count a call, or give the seconds until there is room for one."""
        now = time.monotonic()
        calls = _current(self._calls[seconds], now)
        expiries = calls[key][1] if key in calls else []
        del expiries[: bisect_right(expiries, now)]
        if len(expiries) >= most:
            return expiries[0] - now
        expiries.append(now + seconds)
        calls[key] = now + seconds, expiries
        calls.move_to_end(key)
        return None


def _current(table: _Table[T], now: float) -> _Table[T]:
    while table and next(iter(table.values()))[0] <= now:
        table.popitem(last=False)
    return table
