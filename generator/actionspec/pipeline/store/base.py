"""The interface of a store."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import anyio

from ...contract.rates import Rate
from ...logs import log
from .seal import Seal

T = TypeVar("T")

BYTES_PER_ENTRY = 400
"""About what an entry takes beside its value, with its key and its place in the indexes."""


class StoreError(OSError):
    """The store did not answer, or could not write. The message is for the operator."""


class StoreFull(Exception):
    """This owner has no room for the entry."""


@dataclass(frozen=True)
class Pool:
    """Entries of one kind that share a size in bytes, by the rule in `actionspec.shares`."""

    name: str
    size: int
    evicts: bool = False
    """Whether the owner that holds most loses its oldest entry, where others refuse a new one."""
    per_owner: int | None = None
    """The most bytes for one owner, if that is less than the rule allows."""


class Share(NamedTuple):
    """The pool and the owner that an entry is charged to."""

    pool: Pool
    owner: str
    """An `Owner.name`. Only a fingerprint of it is stored."""
    size: int | None = None
    """What it counts as, if not its own size. With 1, a pool's sizes are numbers of entries."""


class Charge(NamedTuple):
    """A share with its pool's limits worked out, and its owner as a fingerprint."""

    pool: str
    owner: str
    size: int
    pool_size: int
    per_owner: int
    evicts: bool


class Store(ABC):
    """Texts that expire, by key. Each operation is atomic, and none is cut by a cancellation.

    Any operation may raise StoreError.
    """

    secret: str
    url: str | None = None
    """Set if it is a Redis."""
    in_memory = False
    """Whether no other process can read it."""
    largest_pool = 2**62

    def __init__(self) -> None:
        self.deployment = ""
        """Tells apart the servers that share a store and a secret: their name and settings."""
        self.on_failover: list[Callable[[], Awaitable[None]]] = []
        self._seals: dict[str, Seal] = {}

    @property
    def shared(self) -> bool:
        """Whether it serves replicas, so that a client's next request may reach another."""
        return self.url is not None

    def seal(self, purpose: str) -> Seal:
        """Encryption that only this deployment can undo, and only for this purpose."""
        if purpose not in self._seals:
            self._seals[purpose] = Seal(self.secret, f"{purpose} {self.deployment}")
        return self._seals[purpose]

    def room_for_one(self, pool: Pool) -> int:
        """The longest value that an evicting pool takes."""
        return min(pool.size, self.largest_pool) // 2 - BYTES_PER_ENTRY

    async def put(self, key: str, value: str, seconds: float, share: Share | None = None) -> None:
        """Set a key, whatever it held. Raises StoreFull."""
        await self._set(key, False, None, value, seconds, self._charge(share, value), False)

    async def delete(self, key: str) -> None:
        await self._set(key, False, None, None, 0, None, False)

    async def swap(
        self,
        key: str,
        old: str | None,
        new: str | None,
        seconds: float = 0,
        share: Share | None = None,
        *,
        durable: bool = False,
    ) -> str | None:
        """Set a key to `new` if it holds `old`, and give what it held. None is an absent key.

        If `durable`, the change is on disk when this returns. Raises StoreFull.
        """
        charge = None if new is None else self._charge(share, new)
        return await self._set(key, True, old, new, seconds, charge, durable)

    def _charge(self, share: Share | None, value: str) -> Charge | None:
        if share is None:
            return None
        pool, size = share.pool, share.size or len(value) + BYTES_PER_ENTRY
        pool_size = min(pool.size, self.largest_pool)
        if size > (per_owner := pool.per_owner or pool_size // 2):
            raise StoreFull
        owner = self.seal("owners").fingerprint(share.owner)[:16]
        return Charge(pool.name, owner, size, pool_size, per_owner, pool.evicts)

    async def check(self) -> None:  # noqa: B027
        """Raises ValueError, with a message for the operator, if the store can never work."""

    async def ping(self) -> None:
        """Raises StoreError unless the store could take a write now."""
        await self.put("ping", "", 1)

    @abstractmethod
    async def close(self) -> None:
        """Drop any connections. The next operation opens new ones."""

    @abstractmethod
    async def get(self, key: str) -> str | None: ...

    @abstractmethod
    async def entries(self, pool: Pool) -> dict[str, str]:
        """The values in a pool by their keys, the soonest to expire first."""

    @abstractmethod
    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        """Count a call, or give the seconds until there is room. Without `count`, only look."""

    @abstractmethod
    async def issue(self, ticket: str, seconds: int, share: Share | None = None) -> None:
        """Make a ticket that can be spent within this time. Raises StoreFull."""

    @abstractmethod
    async def spend(self, ticket: str) -> bool:
        """True at most once for each `issue`, even if the store goes back to an earlier state."""

    @abstractmethod
    async def _set(
        self,
        key: str,
        compare: bool,
        old: str | None,
        new: str | None,
        seconds: float,
        charge: Charge | None,
        durable: bool,
    ) -> str | None:
        """The one write behind `put`, `delete` and `swap`. It gives a value only if it compares."""


async def retry_on_outage(
    step: Callable[[], Awaitable[T]], gives_up: Callable[[], bool] = lambda: False
) -> T:
    """Retry an idempotent step for as long as it raises StoreError."""
    while True:
        try:
            return await step()
        except StoreError as error:
            if gives_up():
                raise
            log.warning("waiting for the store: %s", error)
            await anyio.sleep(0.5)
