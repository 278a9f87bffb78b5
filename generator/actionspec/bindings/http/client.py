"""The client that a handler gets from `ctx.upstream(name)`."""

import re
from collections.abc import Callable
from typing import Any

import httpx2

from ...contract.upstreams import FRAMING_HEADERS, is_credential
from ...errors import Effect, Refusal
from . import styles
from .api import Api, query_pairs
from .exchange import Exchange, Outgoing, Unreadable
from .paths import has_dot_segment

_OF_THE_WIRE = (b"content-encoding", b"content-length", b"transfer-encoding")


class HandlerClient(httpx2.AsyncClient):
    """An httpx2 client whose requests take the same way as those of `http` actions.

    They get the upstream's credentials, deadline, size limit, retries and rules for redirects, and
    can go only below its URL. It owns no connection, so closing it is optional.
    """

    def __init__(
        self, api: Api, new_exchange: Callable[[], Exchange], accepted_writes: list[str]
    ) -> None:
        self._api, self._accepted_writes = api, accepted_writes
        self._new_exchange = new_exchange
        super().__init__(
            base_url=api.base_url(self._exchange()),
            transport=httpx2.AsyncBaseTransport(),
            timeout=None,
            trust_env=False,
        )
        self._root = self.base_url
        self.headers.clear()

    def _exchange(self) -> Exchange:
        exchange = self._new_exchange()
        # Nothing here knows what else the handler has done.
        if not exchange.action.read_only:
            exchange.effect = Effect.UNKNOWN
        return exchange

    def build_request(self, method: str, url: httpx2.URL | str, **options: Any) -> httpx2.Request:
        # httpx2 resolves dots as it parses a URL, so this is the last chance to see them.
        if has_dot_segment(re.split("[?#]", str(url))[0]):
            raise Refusal("A path for the upstream cannot hold a `.` or `..` segment.")
        return super().build_request(method, url, **options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if options.get("auth", httpx2.USE_CLIENT_DEFAULT) is not httpx2.USE_CLIENT_DEFAULT:
            raise TypeError("an upstream's `auth` is declared in the spec")
        exchange = self._exchange()
        # An idempotent action may be made of requests that are not, such as "create if absent".
        is_read = exchange.action.read_only or request.method in ("GET", "HEAD", "QUERY")
        exchange.repeatable = exchange.follows_redirects = is_read
        if options.get("follow_redirects") is False:
            exchange.follows_redirects = False
        exchange.seconds = request.extensions.get("timeout", {}).get("read") or exchange.seconds
        answer = await self._api.send(await self._outgoing(request, exchange), exchange)
        if not is_read and answer.status < 400:
            self._accepted_writes.append(exchange.upstream)
        headers = answer.headers.raw
        if request.method != "HEAD":
            headers = [pair for pair in headers if pair[0].lower() not in _OF_THE_WIRE]
        try:
            content = answer.body
        except Unreadable as problem:
            raise exchange.failed(problem.what, problem.detail) from None
        return httpx2.Response(answer.status, headers=headers, content=content, request=request)

    async def _outgoing(self, request: httpx2.Request, exchange: Exchange) -> Outgoing:
        url, root = request.url, self._root
        path, prefix = url.raw_path.decode().partition("?")[0], root.raw_path.decode().rstrip("/")
        is_below = path == prefix or path.startswith(prefix + "/")
        if (url.scheme, url.netloc) != (root.scheme, root.netloc) or not is_below:
            raise exchange.failed("was not called, since the handler's URL is not below its own")
        outgoing = Outgoing(request.method, path.removeprefix(prefix), query_pairs(url))
        outgoing.content = await request.aread() or None
        for raw_name, raw_value in request.headers.raw:
            name = raw_name.decode()
            if (key := name.lower()) in FRAMING_HEADERS:
                continue
            try:
                value = styles.header_value(raw_value.decode(request.headers.encoding))
            except styles.Unsendable as problem:
                raise Refusal(f"A header for the upstream {problem}.") from None
            if key in outgoing.headers:
                value = outgoing.headers[key][1] + b", " + value
            outgoing.headers[key] = name, value
            outgoing.has_credentials |= is_credential(name, "", ())
        return outgoing
