"""Reading a request's headers and refusing it, in plain ASGI."""

import ipaddress
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Scope

from .. import jsontext
from ..errors import BuiltInError, Refusal


class Rejected(Exception):
    """Ends a request with an error, before it reaches the pipeline."""

    def __init__(
        self,
        error: BuiltInError,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.error = error
        self.response = json_response(error.body(), status or error.status, headers)


class Disconnected(Exception):
    """The client went before its request was answered."""


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(jsontext.dumps(value), status, headers, "application/json")


def header(scope: Scope, name: bytes) -> str | None:
    """A header's value. Repeats are joined, so that a second cannot hide behind the first."""
    values = [value for key, value in scope["headers"] if key == name]
    return b", ".join(values).decode("latin-1") if values else None


def with_header(scope: Scope, name: bytes, value: bytes | None) -> Scope:
    """A copy of a request or of a response's start, with this header replaced or removed."""
    others = [pair for pair in scope["headers"] if pair[0] != name]
    return {**scope, "headers": others if value is None else [*others, (name, value)]}


def allow(scope: Scope, *methods: str) -> None:
    """Refuse a request with any other method."""
    if scope["method"] not in methods:
        allowed = ", ".join(methods)
        raise Rejected(Refusal(f"This path takes {allowed}."), 405, {"Allow": allowed})


def address(scope: Scope) -> str | None:
    """Where a request came from, for limits. One IPv6 subscriber holds a whole /64."""
    host: str | None = (scope.get("client") or [None])[0]
    if host is None or ":" not in host:
        return host
    try:
        parsed = ipaddress.IPv6Address(host)
    except ValueError:
        return host
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
