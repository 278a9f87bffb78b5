"""The HTTP response to an MCP request: plain JSON, or an event stream once there is more to say."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache

from starlette.types import Send

from ..mcp.server.jsonrpc import Message, encode

JSON = "application/json"
EVENTS = "text/event-stream"

KEEP_ALIVE_SECONDS = 15.0

_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*(;|$)")
_UNBUFFERED = [(b"cache-control", b"no-cache, no-transform"), (b"x-accel-buffering", b"no")]


@lru_cache(maxsize=16)
def accepted(accept: str | None) -> frozenset[str]:
    """Which of JSON and an event stream an `Accept` header allows. Without one, both are."""
    ranges = {
        entry.partition(";")[0].strip(): not _REFUSED.search(entry)
        for entry in (accept or "*/*").lower().split(",")
    }

    def allows(media: str) -> bool:
        most_specific_first = media, media.partition("/")[0] + "/*", "*/*"
        return next((ranges[name] for name in most_specific_first if name in ranges), False)

    return frozenset(filter(allows, (JSON, EVENTS)))


class ReplyWriter:
    """Writes JSON-RPC messages in a media type that the client accepts.

    MCP has clients accept both types, but many name only one. Nothing is sent until there is
    something to send, so a call can still end with another status, such as a 403 for a scope.
    """

    def __init__(self, send: Send, accepts: frozenset[str]) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        self.accepts = accepts
        self.can_stream = EVENTS in accepts
        self.started = False
        self._send = send
        self._ended = False
        self._writing = asyncio.Lock()

    async def write(self, message: Message) -> None:
        """Send a message ahead of the response. The client must accept a stream."""
        await self._chunk(_event(message))

    async def ping(self) -> None:
        # JSON allows spaces before a value.
        await self._chunk(b": ping\r\n\r\n" if self.can_stream else b" ")

    async def keep_alive(self) -> None:
        """Ping until cancelled, so that proxies do not hang up on a long call."""
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await self.ping()

    async def end(self, response: Message | None, status: int = 200) -> None:
        """Send the response, if there is one. Once the reply has started, its status is 200."""
        async with self._writing:
            self._ended = True
            as_event = self.can_stream and (
                self.started or (status == 200 and JSON not in self.accepts)
            )
            body = b"" if response is None else _event(response) if as_event else encode(response)
            if not self.started:
                length = b"content-length", b"%d" % len(body)
                await self._start(status, EVENTS if as_event else JSON, length)
            await self._send({"type": "http.response.body", "body": body})

    async def _chunk(self, body: bytes) -> None:
        async with self._writing:
            # Some ASGI servers raise once the client has gone, and that must not fail a write.
            with suppress(OSError):
                if not self.started:
                    await self._start(200, EVENTS if self.can_stream else JSON, *_UNBUFFERED)
                if not self._ended:
                    await self._send(
                        {"type": "http.response.body", "body": body, "more_body": True}
                    )

    async def _start(self, status: int, media: str, *headers: tuple[bytes, bytes]) -> None:
        all_headers = [(b"content-type", media.encode()), *headers, *self.headers]
        await self._send({"type": "http.response.start", "status": status, "headers": all_headers})
        self.started = True


def _event(message: Message) -> bytes:
    # Some clients split a stream's lines at U+2028 too.
    return b"event: message\r\ndata: %b\r\n\r\n" % encode(message, ensure_ascii=True)
