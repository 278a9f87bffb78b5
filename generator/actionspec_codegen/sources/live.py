"""A running server's tools, through the official client."""

import logging
import os
import re
import shlex
import tempfile
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
import httpx2
from actionspec.client.bearer import TOKEN, sendable
from actionspec.urls import proxy_for
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.oauth import BearerAuth, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import BaseModel, ValidationError

from .errors import SourceError
from .tool_list import Listing, Tool, checked_tools

_MAX_PAGES = 10_000
_MAX_STDERR = 400

# With no handler, Python prints the SDK's tracebacks, such as one for each line of a banner.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


def fetch_listing(
    *, url: str | None = None, command: str | None = None, timeout: float = 30
) -> Listing:
    """Returns every page of a running server's tools, as it sent them, within `timeout` seconds."""
    if url is not None and command is None:
        return _over_http(url, timeout)
    if command is not None and url is None:
        return _over_stdio(command, timeout)
    raise SourceError("give either a URL or a command")


def split_command(command: str) -> list[str]:
    """Returns the program and its arguments, as a shell would split them."""
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise SourceError(f"cannot read the command: {str(error).lower()}") from None
    if not words:
        raise SourceError("the command is empty")
    return words


def _over_stdio(command: str, timeout: float) -> Listing:
    words = split_command(command)
    origin = f"`{words[0]}`"
    server = StdioServerParameters(command=words[0], args=words[1:], env=dict(os.environ))
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        try:
            return anyio.run(_list, stdio_client(server, errlog=stderr), origin, timeout)
        except Exception as error:  # noqa: BLE001 - the SDK's failures share no base class
            stderr.seek(0)
            said = " ".join(stderr.read().split())[-_MAX_STDERR:]
            cause = _cause(error, origin, timeout)
            raise SourceError(f"{cause}; its stderr ends: {said}" if said else cause) from None


def _over_http(url: str, timeout: float) -> Listing:
    # The userinfo and the query may hold a secret, which must not reach a CI log.
    origin = re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)
    try:
        token = sendable(os.environ.get(TOKEN), TOKEN)
        proxy = proxy_for(url)
    except ValueError as error:
        raise SourceError(str(error)) from None
    statuses: list[int] = []

    async def watch(response: httpx2.Response) -> None:
        # The SDK turns an HTTP refusal into a JSON-RPC error that no longer names the status.
        if response.request.method == "POST" or not statuses:
            statuses.append(response.status_code)

    def connect(*_: object, **__: object) -> httpx2.AsyncClient:
        auth = BearerAuth(token) if token else None
        return httpx2.AsyncClient(
            auth=auth,
            timeout=None,
            transport=httpx2.AsyncHTTPTransport(proxy=proxy),
            event_hooks={"response": [watch]},
        )

    async def read() -> Listing:
        if origin.rstrip("/").endswith("/sse"):
            return await _list(sse_client(url, httpx_client_factory=connect), origin, timeout)
        async with connect() as http:
            transport = streamable_http_client(url, http_client=http, max_sse_event_size=None)
            return await _list(transport, origin, timeout)

    try:
        return anyio.run(read)
    except Exception as error:  # noqa: BLE001 - the SDK's failures share no base class
        status = statuses[-1] if statuses else 0
        if status < 400 or isinstance(error, TimeoutError):
            raise SourceError(_cause(error, origin, timeout)) from None
        message = f"{origin} answered {status} {httpx2.codes.get_reason_phrase(status)}"
        if status in (401, 403):
            message += f" to the token in {TOKEN}" if token else f"; put a bearer token in {TOKEN}"
        raise SourceError(message) from None


async def _list(transport: Transport, origin: str, timeout: float) -> Listing:
    tools: list[Tool] = []

    async def keep(message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """Take the tools before the SDK's models refuse a flawed one, or drop what they lack."""
        result = await call_next(message)
        if message.method != "tools/list":
            return result
        tools.extend(checked_tools(result.get("tools"), f"the answer of {origin}"))
        return result | {"tools": []}

    cursors: set[str] = set()
    with anyio.fail_after(timeout):
        async with Client(transport, middleware=[keep]) as client:
            page = await client.list_tools()
            while (cursor := page.next_cursor) is not None:
                if cursor in cursors or len(cursors) == _MAX_PAGES:
                    raise SourceError(f"the pages of {origin} never end: its cursors loop")
                cursors.add(cursor)
                page = await client.list_tools(cursor=cursor)
            return Listing(tools, _about(client), tuple(_as_json(client.server_capabilities)))


def _about(client: Client) -> dict[str, Any]:
    said = _as_json(client.server_info) | {"instructions": client.instructions}
    return {key: value for key, value in said.items() if value}


def _as_json(model: BaseModel | None) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True) if model else {}


def _cause(error: BaseException, origin: str, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case SourceError():
            return str(error)
        case TimeoutError():
            return f"{origin} did not list its tools within {timeout:g} seconds"
        case OSError():
            return f"cannot start {origin}: {error.strerror or error}"
        case ConnectionClosedError():
            return f"{origin} stopped before it listed its tools"
        case MCPError():
            return f"{origin} did not list its tools: {error.error.message}"
        case OAuthError(reason="insecure_server_url"):
            return f"{TOKEN} is not sent to {origin}: use https, or unset it"
        case ValidationError():
            return f"{origin} gave an answer that is not MCP"
    return f"cannot reach {origin}: {str(error) or type(error).__name__}"
