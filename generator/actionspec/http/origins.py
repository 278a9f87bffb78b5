"""Which pages and which host names may reach the server, and CORS for the pages that may."""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache

from starlette.responses import Response
from starlette.types import Message, Scope, Send

from ..contract.rest import APPROVAL_HEADER
from ..errors import Forbidden
from .exchange import Rejected, header

_LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*\s]+")
_EXPOSED = f"WWW-Authenticate, Mcp-Session-Id, Retry-After, {APPROVAL_HEADER}".encode()


class Origins:
    """The web pages that may call the server, and the host names that it goes by."""

    def __init__(self, origins: Iterable[str], hosts: Iterable[str]) -> None:
        self._origins = {_origin(origin) for origin in origins}
        self._hosts = {*_LOOPBACK, *map(_allowed_host, hosts)}

    def admit(self, scope: Scope, send: Send) -> Send:
        """Refuse a page that is not allowed. For one that is, give a `send` that adds CORS."""
        origin = header(scope, b"origin")
        if origin is None:
            return send
        host = (header(scope, b"host") or "").lower()
        own_page = _host_name(host) in _LOOPBACK and origin.lower() == f"{scope['scheme']}://{host}"
        if not own_page and origin.lower() not in self._origins:
            raise Rejected(Forbidden("This Origin is not allowed; --allow-origin allows one."))
        cors = [
            (b"access-control-allow-origin", origin.encode("latin-1")),
            (b"access-control-expose-headers", _EXPOSED),
            (b"vary", b"Origin"),
        ]

        async def send_with_cors(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *cors]}
            await send(message)

        return send_with_cors

    def check_host(self, scope: Scope) -> None:
        """Refuse an unknown host name. DNS rebinding needs a name, so any address is let in."""
        name = _host_name((header(scope, b"host") or "").lower())
        if name is None or not (name in self._hosts or "*" in self._hosts or _is_address(name)):
            raise Rejected(Forbidden("This Host is not allowed; --allow-host allows one."), 421)


def preflight(scope: Scope) -> Response | None:
    """The answer to a browser's CORS preflight, if this request is one."""
    if scope["method"] != "OPTIONS" or header(scope, b"access-control-request-method") is None:
        return None
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, DELETE",
        # `Mcp-Param-*` headers are named by each tool, so no fixed list would do.
        "Access-Control-Allow-Headers": header(scope, b"access-control-request-headers") or "",
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)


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
