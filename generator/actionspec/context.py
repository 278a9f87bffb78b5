"""What a handler is told about its call."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias

import anyio.from_thread
from typing_extensions import TypeVar

Services_co = TypeVar("Services_co", covariant=True, default=Any)
Progress: TypeAlias = Callable[[float, float | None, str | None], Awaitable[None]]


@dataclass(frozen=True, init=False)
class Caller:
    """Who is calling, as a verified token or the host says."""

    id: str
    scopes: frozenset[str]
    claims: Mapping[str, Any] = field(hash=False, repr=False)

    def __init__(
        self, id: str, scopes: Iterable[str] = (), claims: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(id, str) or not id:
            raise ValueError("a caller's id must be text that is not empty")
        if isinstance(scopes, str):
            raise TypeError("a caller's scopes are a list of strings, not one string")
        object.__setattr__(self, "id", id)
        object.__setattr__(self, "scopes", frozenset(scopes))
        object.__setattr__(self, "claims", claims or {})


@dataclass(frozen=True)
class ClientInfo:
    """What an MCP client says it is. Nothing verifies it."""

    name: str
    version: str
    title: str | None = None


@dataclass
class Context(Generic[Services_co]):
    """The context of a public action. It never holds a caller."""

    services: Services_co
    client: ClientInfo | None = None
    cancelled: bool = False
    """Set once the call is cancelled or out of time. A thread cannot be stopped, so it asks."""
    _progress: Progress | None = field(default=None, repr=False)

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Tell the client how far the call is, if it asked to be told."""
        if self._progress is not None and not self.cancelled:
            await self._progress(done, total, message)

    def progress_from_thread(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """`progress`, for a handler that is a plain `def`."""
        if self._progress is not None and not self.cancelled:
            anyio.from_thread.run(self.progress, done, total, message)


@dataclass(kw_only=True)
class CallerContext(Context[Services_co]):
    """The context of a protected action."""

    caller: Caller
