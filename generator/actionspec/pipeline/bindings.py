"""What a generated package brings to the runtime: hooks, and a handler for each action."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from ..context import Caller

if TYPE_CHECKING:
    from mcp.server import MCPServer

S = TypeVar("S")
T = TypeVar("T")

Eventually: TypeAlias = Awaitable[T] | T


@dataclass(frozen=True, kw_only=True)
class Hooks(Generic[S]):
    lifespan: Callable[[], AbstractAsyncContextManager[S]]
    authorize: Callable[[Caller | None, str, Any, S], Eventually[bool]] | None = None
    verify_token: Callable[[str, S], Eventually[Caller | None]] | None = None
    features: "Callable[[MCPServer[S]], None] | None" = None


@dataclass(frozen=True)
class Binding:
    input: Any
    success: Any
    handler: Callable[[Any, Any], Any]
    needs_approval: Callable[[], Callable[[Any, Any], Any]] | None
    """Looks the function up when it is needed, so that a missing one means "ask"."""
