"""The one rule by which callers share anything of which a server has a limited amount."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager


class Budget:
    """An amount that owners share, such as bytes, threads or calls.

    An owner may hold at most `ratio` times what remains free. So at a ratio of 1, an owner that
    is alone gets half, a second one a quarter, and there is always some room for a newcomer.

    Use `take` where the excess is refused. Where old entries are evicted instead, use `add`, and
    evict from `largest` while `free` is below zero.
    """

    def __init__(self, total: int, ratio: int = 1) -> None:
        self.free = total
        self._ratio = ratio
        self._held: dict[Hashable, int] = {}

    def held(self, owner: Hashable) -> int:
        return self._held.get(owner, 0)

    def has_room(self, owner: Hashable, amount: int = 1) -> bool:
        return is_fair(self.held(owner), amount, self.free, self._ratio)

    def take(self, owner: Hashable, amount: int = 1) -> bool:
        """Add to the owner's share, if there is room."""
        if has_room := self.has_room(owner, amount):
            self.add(owner, amount)
        return has_room

    def add(self, owner: Hashable, amount: int = 1) -> None:
        """Add to the owner's share, even if there is no room."""
        self._held[owner] = self.held(owner) + amount
        self.free -= amount

    def release(self, owner: Hashable, amount: int = 1) -> None:
        self.free += amount
        if held := self._held.pop(owner, 0) - amount:
            self._held[owner] = held

    def largest(self) -> Hashable:
        """The owner that holds most. Raises ValueError if nobody holds anything."""
        return max(self._held, key=self._held.__getitem__)


class Slots:
    """A budget that calls wait for, such as of threads or connections.

    A slot that comes free goes to the waiting owner that holds least, and to its oldest call.
    """

    def __init__(self, total: int, ratio: int = 1) -> None:
        self.budget = Budget(total, ratio)
        self.waiting: dict[Hashable, list[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def hold(self, owner: Hashable) -> AsyncIterator[None]:
        await self.acquire(owner)
        try:
            yield
        finally:
            self.release(owner)

    async def acquire(self, owner: Hashable) -> None:
        if self.budget.take(owner):
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiting.setdefault(owner, []).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if turn in (turns := self.waiting.get(owner, [])):
                turns.remove(turn)
                if not turns:
                    del self.waiting[owner]
            elif not turn.cancelled() and turn.exception() is None:
                self.release(owner)
            raise

    def release(self, owner: Hashable) -> None:
        budget, waiting = self.budget, self.waiting
        budget.release(owner)
        while waiting and budget.has_room(least := min(waiting, key=budget.held)):
            # Its other calls go to the back, so that owners that hold as much take turns.
            turn, *others = waiting.pop(least)
            if others:
                waiting[least] = others
            if not turn.cancelled():
                budget.add(least)
                turn.set_result(None)

    def refuse(self, owner: Hashable, error: Callable[[], Exception]) -> None:
        """Make each of the owner's waiting calls raise."""
        for turn in self.waiting.pop(owner, ()):
            if not turn.cancelled():
                turn.set_exception(error())


def is_fair(held: int, amount: int, free: int, ratio: int = 1) -> bool:
    """Whether an owner that has `held` may take `amount` more of what is `free`."""
    return amount <= free and held + amount <= ratio * free
