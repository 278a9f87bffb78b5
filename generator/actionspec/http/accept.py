"""Answering in a type that the client takes.

MCP has clients accept both JSON and an event stream, and the SDK refuses those that do not. Many
name only one, so the SDK is told that they take both, and its answer is converted.
"""

import re
from functools import lru_cache
from typing import Any

from mcp.types import INVALID_REQUEST
from starlette.types import Message, Send

from .. import jsontext
from .asgi import header, with_header

JSON = "application/json"
EVENTS = "text/event-stream"
BOTH = f"{JSON}, {EVENTS}"

_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*(;|$)")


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


class AsJson:
    """A `send` that turns an event stream into its last message, the response, as JSON."""

    def __init__(self, send: Send, request_id: Any) -> None:
        self._send, self._request_id = send, request_id
        self._converting = self._answered = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._converting = _has_type(message, EVENTS)
            await self._send(_retyped(message, JSON) if self._converting else message)
        elif not self._converting:
            await self._send(message)
        elif not self._answered:
            body = self._json_of(message.get("body", b""))
            self._answered = bool(body.strip()) or not message.get("more_body")
            if body or self._answered:
                await self._send({**message, "body": body, "more_body": not self._answered})

    def _json_of(self, event: bytes) -> bytes:
        """What stands for one event. The SDK sends each whole, with its data on one line."""
        if event.startswith(b":"):
            # JSON allows spaces before a value, and they keep a proxy waiting as a ping does.
            return b" "
        data = event.partition(b"data: ")[2].strip()
        match jsontext.loads(data) if data else None:
            case {"method": _, "id": _}:
                problem = f"The server must ask the client something, so Accept needs {EVENTS}."
                error = {"code": INVALID_REQUEST, "message": problem}
                reply = {"jsonrpc": "2.0", "id": self._request_id, "error": error}
                return jsontext.dumps(reply).encode()
            case {"method": _}:
                return b""
        return data


class AsEvents:
    """A `send` that turns a successful JSON answer into an event stream of one message."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._converting = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._converting = message["status"] == 200 and _has_type(message, JSON)
            message = _retyped(message, EVENTS) if self._converting else message
        elif self._converting and (body := message.get("body")):
            event = b"event: message\r\ndata: %b" % body if body.strip() else b": ping"
            message = {**message, "body": event + b"\r\n\r\n"}
        await self._send(message)


def _has_type(start: Message, media: str) -> bool:
    return (header(start, b"content-type") or "").startswith(media)


def _retyped(start: Message, media: str) -> Message:
    return with_header(with_header(start, b"content-length", None), b"content-type", media.encode())
