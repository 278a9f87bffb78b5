"""What a handler is told about its call."""

import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, cast

import anyio.from_thread
from typing_extensions import TypeVar

if TYPE_CHECKING:
    import httpx2
    from pydantic import BaseModel

Services_co = TypeVar("Services_co", covariant=True, default=Any)
Settings_co = TypeVar("Settings_co", covariant=True, default=Any)
Form = TypeVar("Form", bound="BaseModel")

AskUser: TypeAlias = Callable[[str, Any], Awaitable[Any]]
Progress: TypeAlias = Callable[[float, float | None, str | None], Awaitable[None]]


@dataclass(frozen=True, init=False)
class Caller:
    """Who is calling, as a verified token or the host says."""

    id: str
    scopes: frozenset[str]
    claims: Mapping[str, Any] = field(hash=False, repr=False)
    tenant: str | None = field(default=None, init=False, repr=False, compare=False)
    """What the spec's `server.tenant` stands for. The server fills it in."""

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

    def in_tenant(self, tenant: str | None) -> "Caller":
        """The same caller with this `tenant`, as a test needs to make a `ctx` by hand."""
        caller = copy(self)
        object.__setattr__(caller, "tenant", tenant)
        return caller


@dataclass(frozen=True)
class ClientInfo:
    """What an MCP client says it is. Nothing verifies it."""

    name: str
    version: str
    title: str | None = None


async def _nobody_to_ask(message: str, form: Any) -> Any:
    raise RuntimeError("only a context that a server made can ask the user")


def _no_database(name: str) -> Any:
    raise LookupError(f"this server has no database `{name}`, or no handler is running")


def _no_upstream(name: str) -> "httpx2.AsyncClient":
    raise LookupError(f"this server has no upstream `{name}`")


@dataclass
class Context(Generic[Services_co, Settings_co]):
    """What the handler of a public action gets as `ctx`. It never holds a caller."""

    services: Services_co
    client: ClientInfo | None = None
    cancelled: bool = False
    """Set once the call is cancelled or out of time. A thread cannot be stopped, so it checks."""
    _: KW_ONLY
    settings: Settings_co = field(default=cast(Any, None), repr=False)
    _progress: Progress | None = field(default=None, repr=False)
    _ask: AskUser = field(default=_nobody_to_ask, repr=False)
    _upstream: "Callable[[str], httpx2.AsyncClient]" = field(default=_no_upstream, repr=False)
    _database: Callable[[str], Any] = field(default=_no_database, repr=False)
    _done: float = field(default=-math.inf, repr=False)

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Tell the client how far the call is, if it asked. MCP allows only an increase."""
        if self._progress is not None and not self.cancelled and self._done < done < math.inf:
            self._done = done
            await self._progress(done, total, message)

    def progress_from_thread(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """`progress`, for a handler that is a plain `def`."""
        if self._progress is not None and not self.cancelled:
            anyio.from_thread.run(self.progress, done, total, message)

    async def ask(self, message: str, form: type[Form]) -> Form:
        """In a `task: required` action, ask the user to fill in a form. Raises Refusal on a no."""
        answer: Form = await self._ask(message, form)
        return answer

    def upstream(self, name: str) -> "httpx2.AsyncClient":
        """A client for one of the spec's `upstreams`, with its URL and credentials."""
        return self._upstream(name)

    def database(self, name: str) -> Any:
        """The driver's connection to one of the spec's `databases`, in this call's transaction.

        Await it in an `async def`. A plain `def` gets SQLite's connection at once.
        """
        return self._database(name)


@dataclass(kw_only=True)
class CallerContext(Context[Services_co, Settings_co]):
    """What the handler of a protected action gets as `ctx`, with the verified `caller`."""

    caller: Caller

    @property
    def tenant(self) -> str:
        """The caller's tenant. Raises LookupError unless the spec has `server.tenant`."""
        if self.caller.tenant is None:
            raise LookupError("`ctx.tenant` needs `server.tenant` in the spec")
        return self.caller.tenant


@dataclass(frozen=True)
class ActionCall(Generic[Services_co, Settings_co]):
    """What the `around` hook gets as `call`: the action's name and its handler's arguments."""

    action: str
    input: Any = field(repr=False)
    ctx: Context[Services_co, Settings_co]


class Proceed(Protocol):
    """What the `around` hook gets as `proceed`. It runs the action and gives its result.

    With `services`, the handler gets those as `ctx.services`, and a result that does not fit the
    contract raises here, so that a transaction around it rolls back.
    """

    def __call__(self, *, services: Any = ...) -> Awaitable[Any]: ...
