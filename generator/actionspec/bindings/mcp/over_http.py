"""An upstream at a URL: the SDK's Streamable HTTP transport, which sends through an `Api`."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from ...errors import ActionError
from ..http.answer import status_error
from ..http.api import Api
from ..http.exchange import Exchange, Unreadable, UpstreamResponse
from ..http.pool import MAX_ANSWER_BYTES, TOO_LARGE
from .answer import awaited

_SECONDS_TO_LINGER = 2
_SECONDS_TO_DRAIN = 0.1

T = TypeVar("T")


class RequestFailed(httpx2.RequestError):
    """Carries an error through the SDK, which gives it as the cause of that one call's failure."""

    def __init__(self, error: ActionError | Unreadable) -> None:
        super().__init__(str(error))
        self.error = error


class _Requests:
    """The HTTP requests of one call, or those of a connection's own."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self._deadline = math.inf
        self._waiting: set[anyio.CancelScope] = set()

    async def wait(self, step: Awaitable[T]) -> T:
        with anyio.CancelScope(deadline=self._deadline) as scope:
            self._waiting.add(scope)
            try:
                return await step
            finally:
                self._waiting.remove(scope)
        raise httpx2.ReadTimeout("its call has ended")

    def abandon(self) -> None:
        """A server need not end the response to a cancelled call, which would hold a connection."""
        self._deadline = anyio.current_time() + _SECONDS_TO_LINGER
        for scope in self._waiting:
            scope.deadline = self._deadline


# The SDK sends each message from another task, in the context of the task that made it.
_requests: ContextVar[_Requests] = ContextVar("requests")


@contextmanager
def sending_for(exchange: Exchange) -> Iterator[None]:
    """Make the HTTP requests of the messages that are sent inside a part of this exchange."""
    outer = _requests.set(requests := _Requests(exchange))
    try:
        yield
    finally:
        _requests.reset(outer)
        requests.abandon()


class Endpoint(httpx2.AsyncBaseTransport):
    """Gives the SDK's requests the upstream's credentials, TLS, proxy and size limit."""

    def __init__(self, api: Api) -> None:
        self._api = api

    @asynccontextmanager
    async def transport(self, on_end: Callable[[Unreadable], None]) -> AsyncIterator[Any]:
        """`on_end` is never called, since only a request can show that the server is gone."""
        url = self._api.endpoint(_requests.get().exchange)
        async with (
            httpx2.AsyncClient(transport=self, timeout=None, trust_env=False) as client,
            streamable_http_client(
                url,
                http_client=client,
                max_sse_event_size=MAX_ANSWER_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            try:
                yield streams
            finally:
                _requests.get().abandon()

    async def aclose(self) -> None:
        await self._api.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        requests = _requests.get()
        is_post = request.method == "POST"
        try:
            response = await requests.wait(self._api.stream(request, requests.exchange))
        except ActionError as error:
            raise RequestFailed(error) from None
        # A GET carries the notifications of a whole session, so only each of them has a limit.
        body = _Body(response, requests, MAX_ANSWER_BYTES if is_post else math.inf)
        status, headers = response.status_code, response.headers.copy()
        headers.pop("content-encoding", None)
        answer = httpx2.Response(status, headers=headers, stream=body)
        # MCP gives the other statuses a meaning, such as that the session has expired.
        if is_post and (status in (401, 403, 413, 429) or status >= 500):
            whole = UpstreamResponse(status, headers, await answer.aread())
            raise RequestFailed(status_error(whole, requests.exchange))
        return answer


class _Body(httpx2.AsyncByteStream):
    """A response's body, decompressed, and no longer than a limit."""

    def __init__(self, response: httpx2.Response, requests: _Requests, limit: float) -> None:
        self._response, self._requests, self._room = response, requests, limit
        self._chunks = response.aiter_bytes()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        answer, seen = awaited.get(), bytearray()
        while (chunk := await self._requests.wait(anext(self._chunks, None))) is not None:
            self._room -= len(chunk)
            if self._room < 0:
                raise RequestFailed(Unreadable(TOO_LARGE, ""))
            if answer is not None:
                seen += chunk
                answer.body = seen
            yield chunk

    async def aclose(self) -> None:
        # The SDK stops reading at the result, and a connection is kept only once its response ends.
        try:
            with anyio.move_on_after(_SECONDS_TO_DRAIN), suppress(httpx2.HTTPError):
                await anext(self._chunks, None)
        finally:
            with anyio.CancelScope(shield=True):
                await self._response.aclose()
