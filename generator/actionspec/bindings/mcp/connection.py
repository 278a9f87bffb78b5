"""The one connection to an upstream that all calls share, and making it again once it has ended."""

import asyncio
import contextvars
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any, TypeAlias

import anyio
import httpx2
from anyio.abc import ObjectReceiveStream
from mcp import Client, MCPError
from mcp.client import NotificationFilter, Transport
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from mcp_types import CallToolResult, Implementation, JSONRPCResponse
from opentelemetry import baggage, context
from pydantic import ValidationError

from ...errors import ActionError
from ...logs import log
from ..http.exchange import Exchange, Unreadable
from ..tls import tls_problem
from .over_http import RequestFailed, sending_for

SECONDS_TO_START = 60
SECONDS_TO_WAIT_FOR_START = 12
"""The SDK takes 10 to find that a server ignores `server/discover`."""
SECONDS_TO_LIST = 5
"""An upstream that takes longer to list its tools, with no call to keep it busy, hangs."""
SECONDS_TO_FINISH_WRITE = 60
"""How long a write that nobody waits for any more may keep an upstream busy."""
SECONDS_BETWEEN_LISTS = 60
SECONDS_BEFORE_RESTARTS = (0, 0.25, 0.5, 1, 2, 4, 8, 15, 30)

_MAX_SECONDS_WAITED = 1
_SECONDS_FOR_LAST_ANSWERS = 2
_MAX_PAGES = 10_000
_LOST_SESSION = Unreadable("has lost this server's session", "")

Tool: TypeAlias = dict[str, Any]
Connect: TypeAlias = Callable[[Callable[[Unreadable], None]], Transport]


class Connection:
    """One child process or HTTP session, from its start to its end.

    It has a task of its own, since the SDK's client must be left by the task that entered it.
    """

    client: Client

    def __init__(self, upstream: "Connector", previous: "Connection | None", delay: float) -> None:
        self._upstream = upstream
        self.tools: dict[str, Tool] = {}
        """Those that actions use, as they were last listed."""
        self.problem: Unreadable | None = None
        """Why it has ended, if it has."""
        self.started_at, self.ended_at = _now() + delay, math.inf
        self.is_open = self.has_answered = self._is_listening = False
        self.settled = asyncio.Event()
        """Set once it is open, or has failed to open."""
        self.checked = asyncio.Event()
        """Clear from a call's timeout until the upstream has shown whether it hangs."""
        self.checked.set()
        self._list_again = asyncio.Event()
        self._listed_at = -math.inf
        self._listing: dict[str, Tool] = {}
        self._deadlines: Counter[float] = Counter()
        self._writing_until = -math.inf
        self._stopped: Unreadable | None = None
        self._scope = anyio.CancelScope()
        # It outlives the call that started it, and must keep neither its trace nor its secrets.
        self.task: asyncio.Task[None] = asyncio.create_task(
            self._run(previous.task if previous else None, delay), context=contextvars.Context()
        )

    async def call(
        self, tool: str, arguments: Any, progress: ProgressFnT, *, is_write: bool
    ) -> CallToolResult:
        """Raises what the SDK does."""
        self._deadlines[deadline := anyio.current_effective_deadline()] += 1
        if _now() > self._listed_at + SECONDS_BETWEEN_LISTS:
            # A server without sessions can be replaced, and no connection ends.
            self._list_again.set()
        # The SDK would pass on the trace's baggage, which a caller can write.
        outer = context.attach(baggage.clear())
        try:
            result = await self.client.call_tool(tool, arguments, progress_callback=progress)
        except SessionNotFoundError:
            self._retire(_LOST_SESSION)
            raise
        except ConnectionClosedError:
            if self.problem is not None:
                raise Unreadable(self.problem.what, self.problem.detail) from None
            self._listed_at = -math.inf
            raise
        except (asyncio.CancelledError, MCPError) as error:
            is_unread = isinstance(error, MCPError) and isinstance(error.data, Unreadable)
            if is_unread:
                self._list_again.set()
            if is_write and (is_unread or isinstance(error, asyncio.CancelledError)):
                self._writing_until = _now() + SECONDS_TO_FINISH_WRITE
            raise
        finally:
            context.detach(outer)
            self._deadlines -= {deadline: 1}
            if _now() >= deadline and self.problem is None:
                self.checked.clear()
                self._list_again.set()
            if self.problem is not None and not self._deadlines:
                self._scope.cancel()
        self.has_answered = True
        return result

    def end(self, problem: Unreadable) -> None:
        self._note_end(problem)
        self._scope.cancel()

    def _retire(self, problem: Unreadable) -> None:
        """End, once the calls in flight have got the answers that are on their way."""
        self._note_end(problem)
        grace = _SECONDS_FOR_LAST_ANSWERS if self._deadlines else 0
        self._scope.deadline = min(self._scope.deadline, _now() + grace)

    def _note_end(self, problem: Unreadable) -> None:
        if self.problem is None:
            self.problem, self.ended_at = problem, _now()
            self.checked.set()
            self.settled.set()

    def _on_stop(self, problem: Unreadable) -> None:
        self._stopped = problem
        if self.is_open:
            log.warning("the upstream `%s` %s. %s", self._upstream.name, problem, problem.detail)
            self._retire(problem)

    async def _run(self, previous: "asyncio.Task[None] | None", delay: float) -> None:
        try:
            with self._scope:
                await anyio.sleep(delay)
                if previous is not None:
                    await asyncio.wait([previous])
                self._scope.deadline = _now() + SECONDS_TO_START
                try:
                    await self._hold("auto")
                except Exception:
                    if self.is_open:
                        raise
                    # Some older servers exit, or refuse, if `initialize` does not come first.
                    self._stopped = None
                    await self._hold("legacy")
        except Exception as error:  # noqa: BLE001
            problem = self._stopped or explained(error)
            if isinstance(problem, ActionError):
                problem = Unreadable("could not be connected to", problem.message)
            self._note_end(problem)
        finally:
            self._note_end(Unreadable(f"did not start within {SECONDS_TO_START} seconds", ""))
            if previous is not None:
                await asyncio.wait([previous])

    async def _hold(self, mode: str) -> None:
        with sending_for(self._upstream.new_exchange()):
            async with self._new_client(mode) as self.client, anyio.create_task_group() as tasks:
                tasks.start_soon(self._listen)
                await self._list_tools()
                self._scope.deadline, self.is_open = math.inf, True
                self.settled.set()
                while True:
                    await self._list_again.wait()
                    self._list_again.clear()
                    tasks.start_soon(self._listen)
                    await self._check_health()
                    self.checked.set()

    async def _listen(self) -> None:
        """Since 2026, a server says that its tools changed only to a client that asks it to."""
        tools = self.client.server_capabilities.tools
        if self._is_listening or not (tools and tools.list_changed):
            return
        self._is_listening = True
        # An older server tells unasked, and one that refuses is still listed once a minute.
        with suppress(Exception):
            async with self.client.listen(tools_list_changed=True) as changes:
                try:
                    async for _ in changes:
                        self._list_again.set()
                except SubscriptionLost:
                    self._listed_at = -math.inf
        self._is_listening = False

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        async with self._upstream.connect(self._on_stop) as (incoming, outgoing):
            yield _Incoming(incoming, self._on_tools), outgoing

    def _new_client(self, mode: str) -> Client:
        return Client(
            self._transport(),
            mode=mode,
            client_info=Implementation(name="actionspec", version=version("actionspec")),
            cache=None,
            validate_tool_results=False,
            middleware=[NotificationFilter(self._on_notification)],
        )

    async def _check_health(self) -> None:
        listing = asyncio.create_task(self._list_tools())
        try:
            await asyncio.wait([listing], timeout=SECONDS_TO_LIST)
            # A server that does one thing at a time may only be busy with a call.
            busy = max([self._writing_until, *self._deadlines]) - _now()
            if not listing.done() and busy > 0:
                await asyncio.wait([listing], timeout=busy)
        finally:
            listing.cancel()
        if not listing.done():
            log.warning("the upstream `%s` hangs, and is given up", self._upstream.name)
            self.end(Unreadable("stopped answering", ""))
        elif isinstance(listing.exception(), SessionNotFoundError):
            self._retire(_LOST_SESSION)

    async def _list_tools(self) -> None:
        self._listing, cursor = {}, None
        self._listed_at = _now()
        for _ in range(_MAX_PAGES):
            if not (cursor := (await self.client.list_tools(cursor=cursor)).next_cursor):
                self.tools = self._listing
                return
        raise Unreadable("lists its tools on pages that never end", "")

    def _on_tools(self, listed: list[Any]) -> list[Tool]:
        """The SDK would refuse a whole list for one flaw. It needs only the inputs."""
        used = [
            tool
            for tool in listed
            if isinstance(tool, dict) and tool.get("name") in self._upstream.tool_names
        ]
        self._listing |= {tool["name"]: tool for tool in used}
        return [_name_and_fields(tool) for tool in used]

    def _on_notification(self, message: Any) -> Any:
        if message.method == "notifications/tools/list_changed":
            self._list_again.set()
        return message if message.method == "notifications/progress" else None


class _Incoming(ObjectReceiveStream[Any]):
    """Passes each page of tools through a function. Middleware would copy every result twice."""

    def __init__(self, messages: Any, on_tools: Callable[[list[Any]], list[Tool]]) -> None:
        self._messages, self._on_tools = messages, on_tools

    async def receive(self) -> Any:
        match item := await self._messages.receive():
            case SessionMessage(JSONRPCResponse(result={"tools": list(tools)} as result)):
                result["tools"] = self._on_tools(tools)
        return item

    async def aclose(self) -> None:
        await self._messages.aclose()


def _now() -> float:
    """AnyIO's clock, which AnyIO itself cannot read in a callback."""
    return asyncio.get_running_loop().time()


def _name_and_fields(tool: Tool) -> Tool:
    match tool:
        case {"inputSchema": {"properties": dict(given)}}:
            fields = {name: field for name, field in given.items() if isinstance(field, dict)}
        case _:
            fields = {}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": fields}}


class Connector:
    """Gives an upstream's open connection. It makes one at first use, and again after an end."""

    def __init__(
        self,
        name: str,
        connect: Connect,
        tool_names: Collection[str],
        new_exchange: Callable[[], Exchange],
    ) -> None:
        self.name, self.connect = name, connect
        self.tool_names, self.new_exchange = tool_names, new_exchange
        self._current: Connection | None = None
        self._failures = 0

    async def connection(self, *, is_patient: bool) -> Connection:
        """Raises Unreadable, and does so at once if the next attempt is some time away.

        Unless it `is_patient`, it does not wait for the whole of a slow start.
        """
        if self._current is not None:
            # A call sent to an upstream that hangs would pass for what keeps it busy.
            await self._current.checked.wait()
        if (current := self._current) is None or current.problem is not None:
            current = self._current = self._replacement(current)
        if not current.settled.is_set():
            patience = math.inf if is_patient else SECONDS_TO_WAIT_FOR_START
            with anyio.CancelScope(deadline=current.started_at + patience) as waiting:
                await current.settled.wait()
            if waiting.cancelled_caught:
                raise Unreadable("is still starting", "")
        if current.problem is not None:
            raise Unreadable(current.problem.what, current.problem.detail)
        return current

    def _replacement(self, ended: Connection | None) -> Connection:
        if ended is None or ended.problem is None:
            return Connection(self, None, 0)
        failures = 0 if ended.has_answered else self._failures
        pause = SECONDS_BEFORE_RESTARTS[min(failures, len(SECONDS_BEFORE_RESTARTS) - 1)]
        delay = ended.ended_at + pause - _now()
        if delay > _MAX_SECONDS_WAITED:
            what = f"keeps failing, and is tried again in {math.ceil(delay)} seconds"
            raise Unreadable(what, f"Last time it {ended.problem}. {ended.problem.detail}")
        self._failures = failures + 1
        return Connection(self, ended, max(delay, 0))

    async def aclose(self) -> None:
        current, self._current, self._failures = self._current, None, 0
        if current is not None:
            current.end(Unreadable("was stopped with this server", ""))
            await asyncio.wait([current.task])


def explained(error: BaseException) -> ActionError | Unreadable:
    """What an exception of the SDK's says about the upstream."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__ is not None:
        error = error.__cause__
    match error:
        case ActionError() | Unreadable():
            return error
        case RequestFailed():
            return error.error
        case MCPError(data=Unreadable() as problem):
            return problem
        case ConnectionClosedError():
            return Unreadable("stopped before it answered", error.message)
        case MCPError():
            return Unreadable(f"answered with the error {error.code}", error.message)
        case ValidationError():
            first = error.errors()[0]
            return Unreadable("sent an answer that is not MCP", f"{first['loc']}: {first['msg']}")
        case httpx2.ConnectError() | httpx2.ProxyError():
            return Unreadable(tls_problem(error) or "could not be reached", repr(error))
    return Unreadable(tls_problem(error) or "gave no whole answer", repr(error))
