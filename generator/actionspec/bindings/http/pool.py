"""Pooled connections to one origin, and reading an answer within the size limit.

Requests go to httpx2's transport directly. Its client would keep cookies between callers, and log
each URL with the credentials in its query.
"""

import logging
import ssl
from contextlib import aclosing
from contextvars import ContextVar

import httpx2

from ...urls import proxy_for
from .exchange import UpstreamResponse

MAX_ANSWER_BYTES = 16 * 2**20
TOO_LARGE = f"sent an answer of more than {MAX_ANSWER_BYTES // 2**20} MiB"
MAX_CONNECTIONS = 200
"""Of these, a caller that is alone gets half."""

# Many servers close a connection that has been idle for five seconds. A write that meets such a
# close cannot be repeated, so ours expire first.
_LIMITS = httpx2.Limits(
    max_connections=MAX_CONNECTIONS, max_keepalive_connections=20, keepalive_expiry=4
)

# At DEBUG, the HTTP library logs every header of an answer, which may hold a session or a key.
_is_ours = ContextVar("is_ours", default=False)
logging.getLogger("httpcore2.http11").addFilter(lambda record: not _is_ours.get())


class AnswerTooLarge(Exception):
    """The answer passed `MAX_ANSWER_BYTES`, before or after decompression."""


class ConnectionPool:
    """The connections to the origin of one URL, through the environment's proxy if it has one."""

    def __init__(self, url: httpx2.URL, tls: ssl.SSLContext | None) -> None:
        self._proxy = proxy_for(str(url))
        # Plain HTTP needs no certificates, which are slow to load.
        self._tls = tls or url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._transport: httpx2.AsyncHTTPTransport | None = None

    async def open(self, request: httpx2.Request) -> httpx2.Response:
        """The response, with its body unread."""
        if self._transport is None:
            self._transport = httpx2.AsyncHTTPTransport(
                verify=self._tls, limits=_LIMITS, proxy=self._proxy
            )
        outer = _is_ours.set(True)
        try:
            return await self._transport.handle_async_request(request)
        finally:
            _is_ours.reset(outer)

    async def send(self, request: httpx2.Request) -> UpstreamResponse:
        return await read_whole(await self.open(request))

    async def aclose(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None:
            await transport.aclose()


async def read_whole(response: httpx2.Response) -> UpstreamResponse:
    content = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            content += chunk
            if len(content) > MAX_ANSWER_BYTES:
                raise AnswerTooLarge
    return UpstreamResponse(response.status_code, response.headers, bytes(content))
