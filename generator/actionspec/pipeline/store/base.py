"""What the pipeline asks of a store."""

from abc import ABC, abstractmethod

from ...contract.rates import Rate
from .seal import Seal


class StoreFull(Exception):
    """The store has no room for another claim of this owner."""


class Store(ABC):
    """State that outlives a call. Each operation is atomic, and none is cut by a cancellation."""

    def __init__(self, secret: str, url: str | None = None) -> None:
        self.secret = secret
        self.url = url
        self.shared = url is not None
        """Whether other processes may use it too."""

    def seal(self, purpose: str) -> Seal:
        """Encryption that every user of this store can undo, for this purpose only."""
        return Seal(self.secret, purpose)

    async def check(self) -> None:  # noqa: B027
        """Raises ValueError, with a message for the operator, if the store can never work."""

    async def close(self) -> None:  # noqa: B027
        """Drop any connections. The next operation opens new ones."""

    @abstractmethod
    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        """Count a call, or give the seconds until there is room. Without `count`, only look."""

    @abstractmethod
    async def issue(self, ticket: str, seconds: int) -> None:
        """Make a ticket that can be spent within this time."""

    @abstractmethod
    async def spend(self, ticket: str) -> bool:
        """True at most once for each `issue`, even if the store goes back to an earlier state."""

    @abstractmethod
    async def claim(self, owner: str, key: str, value: str, seconds: int) -> str | None:
        """Set a key that is not set yet, or else give its value. Raises StoreFull.

        A claim is never dropped to make room.
        """

    @abstractmethod
    async def put(self, key: str, value: str, seconds: int) -> None:
        """Set a key. A store that is short of room may drop it early."""

    @abstractmethod
    async def get(self, key: str) -> str | None:
        """The value that `claim` or `put` gave a key."""

    @abstractmethod
    async def delete(self, key: str) -> None:
        """Undo a `claim` or a `put`."""
