"""The store of a single process.

Entries that last equally long share a table in the order of their expiry, so each operation drops
what has expired from the front and looks at no more.
"""

import time
from bisect import bisect_right
from collections import Counter, OrderedDict, defaultdict

from ...contract.rates import Rate
from .base import Store, StoreFull

MAX_CLAIMS = 100_000
MAX_TABLE_BYTES = 32 * 2**20

_BYTES_PER_ENTRY = 300


class MemoryStore(Store):
    """A store whose contents are bounded in size, and last as long as the process."""

    def __init__(self, secret: str) -> None:
        super().__init__(secret)
        self._windows: defaultdict[int, OrderedDict[str, list[float]]] = defaultdict(OrderedDict)
        self._values: defaultdict[int, _Table] = defaultdict(_Table)
        self._claims: defaultdict[int, _Table] = defaultdict(_Table)

    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        now = time.monotonic()
        windows = self._windows[rate.seconds]
        while windows and next(iter(windows.values()))[-1] <= now:
            windows.popitem(last=False)
        expiries = windows.get(key, [])
        del expiries[: bisect_right(expiries, now)]
        if len(expiries) >= rate.calls:
            return expiries[0] - now
        if count:
            expiries.append(now + rate.seconds)
            windows[key] = expiries
            windows.move_to_end(key)
        return None

    async def issue(self, ticket: str, seconds: int) -> None:
        await self.put(ticket, "", seconds)

    async def spend(self, ticket: str) -> bool:
        issued = await self.get(ticket) is not None
        await self.delete(ticket)
        return issued

    async def claim(self, owner: str, key: str, value: str, seconds: int) -> str | None:
        claims = self._claims[seconds]
        if (held := claims.get(key)) is not None:
            return held
        # An owner may hold no more than remain free, so that one cannot shut the others out.
        if claims.owners[owner] >= MAX_CLAIMS - len(claims.entries):
            raise StoreFull
        claims.add(key, value, seconds, owner)
        return None

    async def put(self, key: str, value: str, seconds: int) -> None:
        await self.delete(key)
        if len(value) > MAX_TABLE_BYTES:
            return
        values = self._values[seconds]
        values.add(key, value, seconds)
        while values.size > MAX_TABLE_BYTES:
            values.drop(next(iter(values.entries)))

    async def get(self, key: str) -> str | None:
        found = (table.get(key) for table in self._tables())
        return next((value for value in found if value is not None), None)

    async def delete(self, key: str) -> None:
        for table in self._tables():
            if table.get(key) is not None:
                table.drop(key)

    def _tables(self) -> list["_Table"]:
        return [*self._values.values(), *self._claims.values()]


class _Table:
    """Texts that all last equally long, with their size and how many each owner has."""

    def __init__(self) -> None:
        self.entries: OrderedDict[str, tuple[float, str, str]] = OrderedDict()
        self.owners: Counter[str] = Counter()
        self.size = 0

    def get(self, key: str) -> str | None:
        now = time.monotonic()
        while self.entries and next(iter(self.entries.values()))[0] <= now:
            self.drop(next(iter(self.entries)))
        return self.entries[key][1] if key in self.entries else None

    def add(self, key: str, value: str, seconds: int, owner: str = "") -> None:
        self.entries[key] = time.monotonic() + seconds, value, owner
        self.owners[owner] += 1
        self.size += len(value) + _BYTES_PER_ENTRY

    def drop(self, key: str) -> None:
        _, value, owner = self.entries.pop(key)
        self.size -= len(value) + _BYTES_PER_ENTRY
        self.owners[owner] -= 1
        if not self.owners[owner]:
            del self.owners[owner]
