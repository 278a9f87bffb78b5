"""Reading a request's body and writing a reply, in plain ASGI."""

import ipaddress
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope

from ..errors import BuiltInError, Refusal
from ..text import jsontext


class Rejected(Exception):
    """Ends a request before it reaches the pipeline."""

    def __init__(
        self,
        error: BuiltInError,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.response = json_response(error.body(), status or error.status, headers)


class Disconnected(Exception):
    pass


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(jsontext.dumps(value), status, headers, "application/json")


def header(scope: Scope, name: bytes) -> str | None:
    """Repeats are joined, so that a second value spoils the first rather than hiding behind it."""
    values = [value for key, value in scope["headers"] if key == name]
    return b", ".join(values).decode("latin-1") if values else None


def allow(scope: Scope, *methods: str) -> None:
    if scope["method"] not in methods:
        allowed = ", ".join(methods)
        raise Rejected(Refusal(f"This path takes {allowed}."), 405, {"Allow": allowed})


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    declared = header(scope, b"content-length") or ""
    size = int(declared) if declared.isdecimal() and len(declared) < 20 else 0
    body = bytearray()
    while max(size, len(body)) <= limit:
        message = await receive()
        if message["type"] != "http.request":
            raise Disconnected
        body += message.get("body", b"")
        if len(body) <= limit and not message.get("more_body"):
            return bytes(body)
    raise Rejected(Refusal(f"A request may hold {limit} bytes."), 413)


def address(scope: Scope) -> str | None:
    """Who is calling, for a rate limit. One IPv6 subscriber holds a whole /64."""
    host: str | None = (scope.get("client") or [None])[0]
    if host is None or ":" not in host:
        return host
    try:
        parsed = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
