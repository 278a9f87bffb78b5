"""Middleware that checks `Origin` and `Host`, and serves CORS to the pages that are allowed."""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..contract.rest import APPROVAL_HEADER
from ..errors import Forbidden
from .asgi import Rejected, header
from .auth.gate import log_refusal

_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\s]+")
_EXPOSED = f"WWW-Authenticate, Mcp-Session-Id, Retry-After, {APPROVAL_HEADER}".encode()


def cors(app: ASGIApp, *, origins: Iterable[str]) -> ASGIApp:
    """Refuse a web page that is not one of `origins`, and add CORS headers for one that is."""
    allowed = {_origin(origin) for origin in origins}

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        origin = header(scope, b"origin")
        if origin is None:
            return await app(scope, receive, send)
        host = (header(scope, b"host") or "").lower()
        own_page = _host_name(host) in _LOOPBACK and origin.lower() == f"{scope['scheme']}://{host}"
        if not own_page and origin.lower() not in allowed:
            rejected = Rejected(Forbidden("This Origin is not allowed; --allow-origin allows one."))
            log_refusal(scope, rejected)
            return await rejected.response(scope, receive, send)
        headers = [
            (b"access-control-allow-origin", origin.encode("latin-1")),
            (b"access-control-expose-headers", _EXPOSED),
            (b"vary", b"Origin"),
        ]

        async def send_with_cors(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *headers]}
            await send(message)

        await app(scope, receive, send_with_cors)

    return middleware


def trusted_hosts(app: ASGIApp, *, hosts: Iterable[str]) -> ASGIApp:
    """Refuse an unknown host name. DNS rebinding needs a name, so any address is let in."""
    allowed = {*_LOOPBACK, *map(_allowed_host, hosts)}

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        name = _host_name((header(scope, b"host") or "").lower())
        if name is None or not (name in allowed or "*" in allowed or _is_address(name)):
            raise Rejected(Forbidden("This Host is not allowed; --allow-host allows one."), 421)
        await app(scope, receive, send)

    return middleware


def preflights(app: ASGIApp) -> ASGIApp:
    """Answer a browser's CORS preflight."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "OPTIONS" or header(scope, b"access-control-request-method") is None:
            return await app(scope, receive, send)
        allowed = {
            "Access-Control-Allow-Methods": "GET, POST, DELETE",
            # `Mcp-Param-*` headers are named by each tool, so no fixed list would do.
            "Access-Control-Allow-Headers": header(scope, b"access-control-request-headers") or "",
            "Access-Control-Max-Age": "600",
        }
        await Response(status_code=204, headers=allowed)(scope, receive, send)

    return middleware


def _origin(written: str) -> str:
    origin = written.lower().rstrip("/")
    if not _ORIGIN.fullmatch(origin):
        raise ValueError(f"{written!r} is not an origin, such as https://app.example.com")
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)


def _allowed_host(written: str) -> str:
    name = written if written == "*" or _is_address(written) else _host_name(written.lower())
    if name is None:
        raise ValueError(f"{written!r} is not a host name, such as mcp.example.com")
    return name


@lru_cache(maxsize=64)
def _host_name(host: str) -> str | None:
    match = _HOST.fullmatch(host)
    if match is None or (match["v6"] and not (":" in match["v6"] and _is_address(match["v6"]))):
        return None
    return match["v6"] or match["name"]


@lru_cache(maxsize=64)
def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
