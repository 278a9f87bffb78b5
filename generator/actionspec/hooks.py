"""The functions that a package's `hooks.py` may define."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from typing_extensions import TypeVar

from .context import Caller

if TYPE_CHECKING:
    from mcp.server import MCPServer

S = TypeVar("S")
T = TypeVar("T")
Settings = TypeVar("Settings", default=Any)

MaybeAwaitable: TypeAlias = Awaitable[T] | T


@dataclass(frozen=True, kw_only=True)
class Hooks(Generic[S, Settings]):
    """The functions of a package's `hooks.py`. `S` is its `Services`."""

    lifespan: (
        Callable[[], AbstractAsyncContextManager[S]]
        | Callable[[Settings], AbstractAsyncContextManager[S]]
    )
    authorize: Callable[[Caller | None, str, Any, S], MaybeAwaitable[bool]] | None = None
    verify_token: Callable[[str, S], MaybeAwaitable[Caller | None]] | None = None
    features: "Callable[[MCPServer[S]], None] | None" = None
    approval_requested: Callable[[Any, S], MaybeAwaitable[object]] | None = None
    around: Callable[[Any, Any], Any] | None = None
    ready: Callable[[S], MaybeAwaitable[bool | None]] | None = None
    credentials: (
        Callable[[str, Caller | None, S], MaybeAwaitable[Mapping[str, str] | None]] | None
    ) = None
