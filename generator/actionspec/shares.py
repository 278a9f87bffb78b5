"""Fair shares of a limited resource. An excess is refused, waits for a slot, or evicts."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Budget:
    """An amount that owners share, such as bytes, threads or calls.

    An owner may hold at most `ratio` times what remains free. So at a ratio of 1, an owner that
    is alone gets half, a second one a quarter, and there is always some room for a newcomer.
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


class EvictingPool(Generic[T]):
    """Items that share a budget, such as connections or sessions, least recently used first.

    A full pool takes a new item all the same, and evicts one of the owner that holds most.
    """

    def __init__(self, total: int) -> None:
        self._budget = Budget(total)
        self._items: dict[T, tuple[Hashable, int]] = {}

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def put(self, item: T, owner: Hashable, size: int = 1) -> None:
        """Add an item, or change the size of one without moving it."""
        if item in self._items:
            self._budget.release(*self._items[item])
        self._items[item] = owner, size
        self._budget.add(owner, size)

    def touch(self, item: T) -> None:
        if item in self._items:
            self._items[item] = self._items.pop(item)

    def discard(self, item: T) -> None:
        if item in self._items:
            self._budget.release(*self._items.pop(item))

    def evict(self, evictable: Callable[[T], bool] = lambda item: True) -> Iterator[T]:
        """Remove and give items until the rest fit, or until none is `evictable`."""
        while self._budget.free < 0 and (item := self._next_to_evict(evictable)) is not None:
            self.discard(item)
            yield item

    def _next_to_evict(self, evictable: Callable[[T], bool]) -> T | None:
        most = self._budget.held(self._budget.largest())
        of_the_largest = (
            item for item, (owner, _) in self._items.items() if self._budget.held(owner) == most
        )
        if (item := next(filter(evictable, of_the_largest), None)) is not None:
            return item
        return next(filter(evictable, self._items), None)


def is_fair(held: int, amount: int, free: int, ratio: int = 1) -> bool:
    """Whether an owner that has `held` may take `amount` more of what is `free`."""
    return amount <= free and held + amount <= ratio * free
