"""Carrying messages between a transport and the SDK's `ServerRunner`, which speaks the protocol.

The SDK's own transports pass each message through several tasks and queues, and that costs more
than the rest of a call. Here a request runs in the task that read it. The classes implement the
SDK's `Outbound` and `DispatchContext` protocols, so its handlers see no difference.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import anyio
import pydantic_core
from mcp import MCPError, types
from mcp.server.connection import Connection, NotifyOnlyOutbound
from mcp.server.runner import ServerRunner, modern_error_data
from mcp.shared.dispatcher import CallOptions, ProgressFnT, coerce_request_id
from mcp.shared.exceptions import ConnectionClosedError, NoBackChannelError, RequestTimeoutError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import (
    cancelled_request_id_from_params,
    progress_token_from_params,
)
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from starlette.requests import Request as HttpRequest

from .jsonrpc import Message, error_response

Write: TypeAlias = Callable[[Message], Awaitable[None]]
Params: TypeAlias = Mapping[str, Any] | None

CLOSED = types.ErrorData(code=types.CONNECTION_CLOSED, message="Connection closed")

_SECONDS_TO_WITHDRAW = 1
_MAX_CACHED_BYTES = 2048


@dataclass(slots=True)
class _Awaited:
    response: asyncio.Future[Message]
    on_progress: ProgressFnT | None


class InFlight:
    """The unanswered requests of one connection, in both directions."""

    def __init__(self) -> None:
        self.from_client: dict[types.RequestId, Incoming] = {}
        self._to_client: dict[types.RequestId, _Awaited] = {}
        self._ids = itertools.count(1)

    def settle(self, message: Message) -> None:
        """Apply a message from the client, if it is a response or a cancellation."""
        if "method" not in message:
            awaited = self._to_client.get(coerce_request_id(message.get("id", "")))
            if awaited and not awaited.response.done():
                awaited.response.set_result(message)
        elif message["method"] == "notifications/cancelled":
            cancelled = cancelled_request_id_from_params(message.get("params"))
            if cancelled is not None and (
                request := self.from_client.get(coerce_request_id(cancelled))
            ):
                request.cancel()

    async def report_progress(self, params: Message) -> None:
        """Pass the client's progress to the request of ours that it is about."""
        match params:
            case {"progressToken": int() | str() as token, "progress": int() | float() as done}:
                awaited = self._to_client.get(coerce_request_id(token))
                if awaited and awaited.on_progress:
                    await awaited.on_progress(done, params.get("total"), params.get("message"))

    async def ask(self, write: Write, method: str, params: Params, opts: CallOptions) -> Message:
        """Send the client a request, and give its result."""
        request_id = next(self._ids)
        awaited = _Awaited(asyncio.get_running_loop().create_future(), opts.get("on_progress"))
        if awaited.on_progress:
            meta = {**(params or {}).get("_meta", {}), "progressToken": request_id}
            params = {**(params or {}), "_meta": meta}
        self._to_client[request_id] = awaited
        response = None
        try:
            with anyio.move_on_after(opts.get("timeout")):
                await write(_notification(method, params) | {"id": request_id})
                response = await awaited.response
        finally:
            del self._to_client[request_id]
            if response is None:
                # This lets the client take down a form that nobody waits for.
                with anyio.move_on_after(_SECONDS_TO_WITHDRAW, shield=True):
                    await write(_notification("notifications/cancelled", {"requestId": request_id}))
        if response is None:
            raise RequestTimeoutError(types.REQUEST_TIMEOUT, f"Request {method!r} timed out")
        if not isinstance(result := response.get("result"), dict):
            raise MCPError.from_error_data(types.ErrorData.model_validate(response["error"]))
        return result

    def close(self) -> None:
        """Fail the requests that the client can no longer answer."""
        for awaited in self._to_client.values():
            if not awaited.response.done():
                awaited.response.set_exception(ConnectionClosedError.from_error_data(CLOSED))


class Outbound:
    """A way to send the client notifications and, given `in_flight`, requests."""

    def __init__(self, write: Write | None, in_flight: InFlight | None) -> None:
        self.write = write
        """None while nothing can reach the client. Notifications are then dropped."""
        self._in_flight = in_flight

    @property
    def can_send_request(self) -> bool:
        return self.write is not None and self._in_flight is not None

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        if self.write:
            await self.write(_notification(method, params))
            # A handler that awaits nothing but its progress must still be cancellable.
            await asyncio.sleep(0)

    async def send_raw_request(
        self, method: str, params: Params, opts: CallOptions | None = None
    ) -> dict[str, Any]:
        if self.write is None or self._in_flight is None:
            raise NoBackChannelError(method)
        return await self._in_flight.ask(self.write, method, params, opts or {})


class Incoming(Outbound):
    """A request or notification from the client, with the way back to it."""

    def __init__(
        self,
        message: Message,
        write: Write | None,
        in_flight: InFlight | None,
        *,
        can_ask: bool = True,
        http: HttpRequest | None = None,
    ) -> None:
        super().__init__(write, in_flight if can_ask else None)
        self.request_id: types.RequestId | None = message.get("id")
        self.message_metadata = ServerMessageMetadata(request_context=http) if http else None
        self._method, self._params, self._http = message["method"], message.get("params"), http
        self._scope = anyio.CancelScope()
        self._cancellable = in_flight.from_client if in_flight else {}
        # From now on, since a cancellation may be read before the request's task has started.
        if self.request_id is not None:
            self._cancellable[coerce_request_id(self.request_id)] = self

    async def respond(self, runner: ServerRunner[Any]) -> Message | None:
        """Run a request, and give its response, or None if it was cancelled."""
        assert self.request_id is not None
        response = None
        try:
            with self._scope:
                result = await runner.on_request(self, self._method, self._params)
                response = {"jsonrpc": "2.0", "id": self.request_id, "result": result}
        except Exception as error:  # noqa: BLE001
            response = error_response(self.request_id, modern_error_data(error))
        finally:
            self.write = None
            # A client may have used the id again.
            if self._cancellable.get(key := coerce_request_id(self.request_id)) is self:
                del self._cancellable[key]
        return None if self._scope.cancel_called else response

    async def deliver(self, runner: ServerRunner[Any]) -> None:
        """Run the handler of a notification."""
        if self._in_flight and self._method == "notifications/progress":
            await self._in_flight.report_progress(self._params or {})
        with self._scope:
            await runner.on_notify(self, self._method, self._params)

    def cancel(self) -> None:
        self.cancel_requested.set()
        self._scope.cancel()

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        if (token := self.progress_token) is not None:
            optional = {"total": total, "message": message}
            params: Message = {"progressToken": token, "progress": progress}
            params |= {name: value for name, value in optional.items() if value is not None}
            await self.notify("notifications/progress", params)

    @property
    def progress_token(self) -> types.ProgressToken | None:
        return progress_token_from_params(self._params)

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    @property
    def transport(self) -> TransportContext:
        return TransportContext(
            kind="streamable-http" if self._http else "stdio",
            can_send_request=self.can_send_request,
            headers=self._http.headers if self._http else None,
        )


def connection_from_envelope(
    request: Message,
    *,
    headers: Mapping[str, str] | None = None,
    name_param: str | None = None,
    outbound: NotifyOnlyOutbound | None = None,
) -> Connection:
    """The client of a 2026-07-28 request. Raises MCPError for a wrong envelope or header."""
    route = classify_inbound_request(request, headers=headers, name_param=name_param)
    if isinstance(route, InboundLadderRejection):
        raise MCPError(route.code, route.message, route.data)
    return sessionless(
        route.protocol_version, route.client_info, route.client_capabilities, outbound
    )


def sessionless(
    revision: str,
    client_info: Any = None,
    capabilities: Any = None,
    outbound: NotifyOnlyOutbound | None = None,
) -> Connection:
    """A connection that holds only what a client says of itself, so requests can share it."""
    described = pydantic_core.to_json([revision, client_info, capabilities])
    make = _cached_connection if len(described) <= _MAX_CACHED_BYTES else _connection
    return make(described, outbound)


def _connection(described: bytes, outbound: NotifyOnlyOutbound | None) -> Connection:
    connection = Connection.from_envelope(*pydantic_core.from_json(described))
    connection.outbound = outbound or connection.outbound
    return connection


_cached_connection = lru_cache(maxsize=256)(_connection)


def _notification(method: str, params: Params) -> Message:
    return {"jsonrpc": "2.0", "method": method, **({"params": dict(params)} if params else {})}
