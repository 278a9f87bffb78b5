"""What a generated package brings to the runtime: hooks, and a handler for each action."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias

from typing_extensions import TypeVar

from ..context import Caller

if TYPE_CHECKING:
    from mcp.server import MCPServer

S = TypeVar("S")
T = TypeVar("T")
Settings = TypeVar("Settings", default=Any)

Eventually: TypeAlias = Awaitable[T] | T
Function: TypeAlias = Callable[[Any, Any], Any]


@dataclass(frozen=True, kw_only=True)
class Hooks(Generic[S, Settings]):
    """The functions of a package's `hooks.py`. `S` is its `Services`."""

    lifespan: (
        Callable[[], AbstractAsyncContextManager[S]]
        | Callable[[Settings], AbstractAsyncContextManager[S]]
    )
    authorize: Callable[[Caller | None, str, Any, S], Eventually[bool]] | None = None
    verify_token: Callable[[str, S], Eventually[Caller | None]] | None = None
    features: "Callable[[MCPServer[S]], None] | None" = None
    around: Function | None = None
    credentials: Callable[[str, Caller | None, S], Eventually[Mapping[str, str] | None]] | None = (
        None
    )


@dataclass(frozen=True)
class Binding:
    """An action's Python types, and what runs it: a handler, or the contract's `http` request.

    `needs_approval` and `question` look their function up when it is needed, so that a handler's
    file that lacks one still loads, and its calls are asked about.
    """

    kind: Literal["handler", "http"]
    input: Any
    success: Any
    handler: Function | None = None
    needs_approval: Callable[[], Function] | None = None
    question: Callable[[], Function] | None = None
