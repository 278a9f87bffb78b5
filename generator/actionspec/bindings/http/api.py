"""One upstream: where it is, and the rules for a request's deadline, retries and redirects."""

import random
from collections.abc import Collection, Mapping
from typing import Any

import anyio
import httpx2
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...contract import placeholders
from ...contract.placeholders import Values
from ...contract.upstreams import Upstream, base_url_problem, split_at_caller
from ...errors import Effect, InvalidInput
from ...models import MISSING
from ...shares import Slots
from ...urls import may_get_credentials
from ..tls import tls_context, tls_problem
from .credentials import Additions, Credentials, CredentialsHook, from_hook, plain_http_problem
from .exchange import Exchange, Headers, Outgoing, Pairs, UpstreamResponse
from .parameters import BadValue
from .paths import PathTemplate
from .pool import MAX_CONNECTIONS, TOO_LARGE, AnswerTooLarge, ConnectionPool, read_whole
from .request import bad_value_error
from .tokens import TokenCache

MAX_REDIRECTS = 5
MAX_URL_LENGTH = 65_536

_SECONDS_BEFORE_RETRIES = (0.1, 0.4)
_TRANSIENT_STATUSES = (502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_DEFAULT_HEADERS: Headers = {
    "user-agent": ("User-Agent", b"actionspec"),
    "accept-encoding": ("Accept-Encoding", b"gzip"),
}
# The global propagator would also pass on baggage, which a caller can write.
_TRACE_CONTEXT = TraceContextTextMapPropagator()


class Api:
    """Sends requests to one upstream. Raises ValueError if the settings make it unusable."""

    def __init__(
        self,
        name: str,
        upstream: Upstream,
        settings: Mapping[str, Any],
        secret_settings: Collection[str],
        hook: CredentialsHook | None,
    ) -> None:
        self._hook = hook
        self._slots = Slots(MAX_CONNECTIONS)
        self._settings = settings
        fixed, varying = split_at_caller(upstream.url)
        self._callers_path = PathTemplate(varying.rstrip("/"), {}, ()) if varying else None
        values = Values((), {}, settings)
        used = list(placeholders.names(upstream.url))
        needed = [name for name in used if name.startswith("settings.")]
        self.unset = [name for name in needed if values(name) in (MISSING, None)]
        if self.unset:
            return
        filled = str(placeholders.fill_text(fixed, values)).strip()
        self._base, self._final_slash = filled.rstrip("/"), "/" * filled.endswith("/")
        self._is_exposed = not upstream.insecure and not may_get_credentials(self._base)
        url_name = f"its URL, from `{'`, `'.join(needed)}`," if needed else "its URL"
        try:
            if problem := base_url_problem(self._base):
                raise ValueError(f"{url_name} {problem}")
            self._origin = httpx2.URL(self._base)
            self._credentials = Credentials(upstream, self._base, settings, secret_settings)
            tls = (
                tls_context(upstream.tls, settings)
                if upstream.tls or self._origin.scheme == "https"
                else None
            )
            has_secret = any(name in secret_settings for name in needed)
            if self._is_exposed and (self._credentials.are_sent or has_secret):
                raise ValueError(plain_http_problem(url_name))
        except (ValueError, httpx2.InvalidURL) as problem:
            raise ValueError(f"the upstream `{name}` cannot be used: {problem}") from None
        self._pool = ConnectionPool(self._origin, tls)

    async def aclose(self) -> None:
        if not self.unset:
            await self._pool.aclose()
            if self._credentials.tokens is not None:
                await self._credentials.tokens.aclose()

    def base_url(self, exchange: Exchange) -> str:
        """The URL that a request's path is added to, which may depend on the caller."""
        if self.unset:
            setting = self.unset[0].removeprefix("settings.")
            raise exchange.failed(f"has no URL, since the server's setting `{setting}` is not set")
        if self._callers_path is None:
            return self._base
        try:
            lookup = Values((), {}, self._settings, exchange.values.caller)
            return self._base + self._callers_path.fill(lookup)
        except BadValue as problem:
            raise bad_value_error(problem, exchange) from None

    def check(self, outgoing: Outgoing, exchange: Exchange) -> tuple[str, Additions]:
        """The whole URL, and what the upstream adds. Raises if the request must not be sent."""
        url = self.base_url(exchange) + outgoing.path
        exchange.base_url, exchange.unset_credentials = self._base, self._credentials.unset
        try:
            added = self._credentials.additions(exchange.values.caller)
        except BadValue as problem:
            raise bad_value_error(problem, exchange) from None
        exchange.secrets.add(added.secrets)
        for name, key in added.secret_query:
            exchange.secrets.add_credential(key, label=f"{name}=")
        if outgoing.has_credentials:
            self._require_privacy(exchange)
        if query := "&".join(
            filter(None, [outgoing.query_string, *_merged(outgoing.query, added.query)])
        ):
            url += "?" + query
        if len(url) > MAX_URL_LENGTH:
            limit = f"{MAX_URL_LENGTH:,} characters"
            raise InvalidInput.as_a_whole(f"would make the upstream's URL longer than {limit}")
        return url, added

    async def send(self, outgoing: Outgoing, exchange: Exchange) -> UpstreamResponse:
        """The last answer, whatever its status. Raises UpstreamFailed if there is none in time."""
        url, added = self.check(outgoing, exchange)
        headers = _headers(outgoing, added)
        with anyio.move_on_after(exchange.seconds):
            async with self._slots.hold(exchange.owner):
                own = {} if self._hook is None else await from_hook(self._hook, exchange)
                if own:
                    self._require_privacy(exchange)
                request = httpx2.Request(
                    outgoing.method, url, headers=_raw(headers | own), content=outgoing.content
                )
                return await self._with_retries(request, added, "authorization" in own, exchange)
        raise exchange.failed(f"gave no whole answer within {exchange.seconds} seconds")

    async def stream(self, request: httpx2.Request, exchange: Exchange) -> httpx2.Response:
        """Send a request of a protocol's own client once, with what the upstream adds to it.

        That client follows redirects within the origin, and reads the body.
        """
        own = {key: (key, value.encode()) for key, value in request.headers.items()}
        outgoing = Outgoing(request.method, "", query_pairs(request.url), own)
        _, added = self.check(outgoing, exchange)
        own.pop("user-agent", None)
        url = request.url.copy_with(
            query="&".join(_merged(outgoing.query, added.query)).encode() or None
        )
        headers = _raw(_headers(outgoing, added))
        request = httpx2.Request(request.method, url, headers=headers, stream=request.stream)
        if (tokens := self._credentials.tokens) is None:
            return await self._open(request, exchange)
        token = await _sign(request, tokens, exchange)
        response = await self._open(request, exchange)
        if response.status_code == 401:
            tokens.forget(token, exchange)
        return response

    def endpoint(self, exchange: Exchange) -> str:
        """The URL with its final slash, if it has one."""
        return self.base_url(exchange) + self._final_slash

    def _require_privacy(self, exchange: Exchange) -> None:
        if self._is_exposed:
            raise exchange.failed(f"was not called: {plain_http_problem('its URL')}")

    async def _with_retries(
        self, request: httpx2.Request, added: Additions, is_signed: bool, exchange: Exchange
    ) -> UpstreamResponse:
        tokens = None if is_signed else self._credentials.tokens
        pauses = list(_SECONDS_BEFORE_RETRIES)
        renewed = False
        while True:
            if tokens is not None:
                token = await _sign(request, tokens, exchange)
            try:
                answer = await self._with_redirects(request, added, exchange)
            except AnswerTooLarge:
                raise exchange.failed(TOO_LARGE) from None
            except httpx2.RequestError as error:
                if problem := tls_problem(error):
                    raise exchange.failed(problem) from None
                never_sent = isinstance(error, httpx2.ConnectError | httpx2.ProxyError)
                if not pauses or not (exchange.repeatable or never_sent):
                    what = "could not be reached" if never_sent else "gave no whole answer"
                    raise exchange.failed(what, self._cause(error)) from None
            else:
                if answer.status == 401 and tokens is not None:
                    tokens.forget(token, exchange)
                    if exchange.repeatable and not renewed:
                        renewed = True
                        continue
                if not (pauses and exchange.repeatable and _is_transient(answer)):
                    return answer
            await anyio.sleep(pauses.pop(0) * random.uniform(0.5, 1.5))

    def _cause(self, error: httpx2.RequestError) -> str:
        closed = isinstance(
            error, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError
        )
        if closed and self._origin.scheme == "https":
            # Many servers close the connection before their TLS alert can be read.
            return f"{error!r}. If this always happens, it may want a client certificate in `tls`."
        return repr(error)

    async def _with_redirects(
        self, request: httpx2.Request, added: Additions, exchange: Exchange
    ) -> UpstreamResponse:
        answer = await self._attempt(request, exchange)
        for _ in range(MAX_REDIRECTS if exchange.follows_redirects else 0):
            if (redirected := self._redirected(request, answer, added)) is None:
                break
            request, answer = redirected, await self._attempt(redirected, exchange)
        return answer

    def _redirected(
        self, request: httpx2.Request, answer: UpstreamResponse, added: Additions
    ) -> httpx2.Request | None:
        """The request that follows a redirect, if it stays on the upstream's origin."""
        if answer.status not in _REDIRECTS or "location" not in answer.headers:
            return None
        try:
            url = request.url.join(answer.headers["location"])
            given = query_pairs(url)
            url = url.copy_with(query="&".join(_merged(given, added.query)).encode() or None)
        except (httpx2.InvalidURL, ValueError):
            return None
        if (url.scheme, url.netloc) != (self._origin.scheme, self._origin.netloc):
            return None
        if answer.status != 303 or request.method == "HEAD":
            return httpx2.Request(
                request.method, url, headers=request.headers, content=request.content or None
            )
        kept = [pair for pair in request.headers.raw if not pair[0].lower().startswith(b"content-")]
        return httpx2.Request("GET", url, headers=kept)

    async def _attempt(self, request: httpx2.Request, exchange: Exchange) -> UpstreamResponse:
        return await read_whole(await self._open(request, exchange))

    async def _open(self, request: httpx2.Request, exchange: Exchange) -> httpx2.Response:
        if exchange.action.read_only:
            return await self._pool.open(request)

        async def note_connecting(event: str, details: dict[str, Any]) -> None:
            """Tells a deadline that passes while connecting from one that passes later."""
            connecting = event.endswith(("connect_tcp.started", "start_tls.started"))
            has_failed = event.endswith(("connect_tcp.failed", "start_tls.failed"))
            if not has_failed and "response" not in event:
                exchange.effect = before if connecting else Effect.UNKNOWN

        # A write counts as sent, unless something shows that connecting failed.
        before, exchange.effect = exchange.effect, Effect.UNKNOWN
        request.extensions["trace"] = note_connecting
        try:
            response = await self._pool.open(request)
        except (httpx2.ConnectError, httpx2.ProxyError):
            exchange.effect = before
            raise
        if response.is_client_error:
            exchange.effect = before
        return response


def _headers(outgoing: Outgoing, added: Additions) -> Headers:
    headers = _DEFAULT_HEADERS | added.headers | outgoing.headers
    if cookies := _merged(outgoing.cookies, added.cookies):
        written = [headers["cookie"][1]] if "cookie" in headers else []
        headers["cookie"] = "Cookie", b"; ".join([*written, *map(str.encode, cookies)])
    trace: dict[str, str] = {}
    _TRACE_CONTEXT.inject(trace)
    return headers | {name: (name, value.encode()) for name, value in trace.items()}


async def _sign(request: httpx2.Request, tokens: TokenCache, exchange: Exchange) -> str:
    token = await tokens.token(exchange)
    exchange.secrets.add_credential(token)
    request.headers["Authorization"] = f"Bearer {token}"
    return token


def query_pairs(url: httpx2.URL) -> Pairs:
    """A URL's query, with each name and value left as it is encoded."""
    split = (pair.partition("=") for pair in url.query.decode().split("&") if pair)
    return [(name, text) for name, _, text in split]


def _merged(own: Pairs, added: Pairs) -> list[str]:
    """A request's own pairs as `name=value`, and then those of its upstream that it lacks."""
    names = {name for name, _ in own} if added else ()
    return [f"{name}={text}" for name, text in (*own, *(p for p in added if p[0] not in names))]


def _raw(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value) for name, value in headers.values()]


def _is_transient(answer: UpstreamResponse) -> bool:
    """Whether trying again at once could help. An upstream that names a time is left alone."""
    return answer.status in _TRANSIENT_STATUSES and answer.headers.get("retry-after", "0") == "0"
