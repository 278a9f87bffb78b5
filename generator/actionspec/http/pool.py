"""Things that clients hold and the server may take back: connections, uploads and sessions."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

from ..shares import Budget

T = TypeVar("T", bound=Hashable)


class Pool(Generic[T]):
    """Items that share a budget, the least recently used first.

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
