"""Reading a request's headers, refusing it and watching its connection, in plain ASGI."""

import asyncio
import ipaddress
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope

from .. import jsontext
from ..errors import BuiltInError, Refusal

_SECONDS_UNWATCHED = 0.02
"""Most calls end sooner, and so never pay for a task that watches their connection."""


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


def media_type(scope: Scope) -> str:
    return (header(scope, b"content-type") or "").partition(";")[0].strip().lower()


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


@contextmanager
def watching(
    receive: Receive,
    on_disconnect: Callable[[], object],
    *meanwhile: Callable[[], Coroutine[Any, Any, None]],
) -> Iterator[None]:
    """Notice a disconnect, once the body has been read.

    If the block takes a while, the jobs in `meanwhile` also run until it ends.
    """
    tasks: list[asyncio.Task[None]] = []

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        on_disconnect()

    def begin() -> None:
        tasks.extend(asyncio.create_task(job()) for job in (watch, *meanwhile))

    timer = asyncio.get_running_loop().call_later(_SECONDS_UNWATCHED, begin)
    try:
        yield
    finally:
        timer.cancel()
        for task in tasks:
            task.cancel()
