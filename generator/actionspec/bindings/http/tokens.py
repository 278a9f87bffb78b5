"""Access tokens from an OAuth issuer, by client credentials or by token exchange (RFC 8693)."""

import base64
import hashlib
import math
import re
import ssl
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

import anyio
import httpx2

from ... import jsontext
from ...contract.upstreams import ClientCredentials, TokenExchange
from ...errors import Forbidden, Unauthenticated
from ...logs import log
from ..tls import tls_problem
from .exchange import Exchange, UpstreamResponse
from .pool import AnswerTooLarge, ConnectionPool

MAX_TOKENS = 1000

_SECONDS_IF_UNSTATED = 300
_RENEW_EARLY_SECONDS = 30
_ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"
_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
# RFC 8693 has `invalid_request` for a subject token that is not acceptable.
_REFUSES_CALLER = ("invalid_request", "invalid_grant", "access_denied")


def basic(username: str, password: str) -> str:
    """The value of an `Authorization` header."""
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


@dataclass(repr=False)
class _CachedToken:
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    token: str = ""
    good_until: float = -math.inf


class TokenCache:
    """Fetches tokens, one request at a time for each, and keeps the most recently used.

    `grant` has its placeholders filled, and an absolute `token_url`.
    """

    def __init__(self, grant: ClientCredentials, tls: ssl.SSLContext | None) -> None:
        self._grant = grant
        self._exchanges = isinstance(grant, TokenExchange)
        self._url = httpx2.URL(grant.token_url)
        self._pool = ConnectionPool(self._url, tls)
        self._kept: OrderedDict[bytes, _CachedToken] = OrderedDict()
        self._secret_in_body = False
        self._has_signed_in = False

    async def aclose(self) -> None:
        await self._pool.aclose()

    async def token(self, exchange: Exchange) -> str:
        key = self._key(exchange)
        if (kept := self._kept.get(key)) is None:
            kept = self._kept[key] = _CachedToken()
            if len(self._kept) > MAX_TOKENS:
                self._kept.popitem(last=False)
        self._kept.move_to_end(key)
        if time.monotonic() >= kept.good_until:
            async with kept.lock:
                if (now := time.monotonic()) >= kept.good_until:
                    kept.token, seconds = await self._fetch(exchange)
                    kept.good_until = now + seconds - min(_RENEW_EARLY_SECONDS, seconds / 2)
        return kept.token

    def forget(self, token: str, exchange: Exchange) -> None:
        """Drop a token that the upstream refused, unless a newer one has replaced it."""
        if (kept := self._kept.get(self._key(exchange))) and kept.token == token:
            kept.good_until = -math.inf

    def _key(self, exchange: Exchange) -> bytes:
        if not self._exchanges:
            return b""
        if not exchange.token:
            needs = f"The upstream `{exchange.upstream}` needs the caller's bearer token"
            raise Unauthenticated(f"{needs}, and this call has none.")
        return hashlib.sha256(exchange.token.encode()).digest()

    async def _fetch(self, exchange: Exchange) -> tuple[str, float]:
        """A new token, and the seconds that it lasts."""
        answer = await self._ask(exchange, self._secret_in_body)
        is_doubtful = not self._has_signed_in and _json(answer).get("error") == "invalid_request"
        if _refuses_client(answer) or is_doubtful:
            # RFC 6749 has two ways to send a client's secret, and issuers often take only one.
            other = await self._ask(exchange, not self._secret_in_body)
            if other.status == 200:
                self._secret_in_body = not self._secret_in_body
            if not _refuses_client(other):
                answer = other
        self._has_signed_in |= answer.status == 200
        issued = _json(answer)
        token = issued.get("access_token")
        if answer.status == 200 and isinstance(token, str) and re.fullmatch("[!-~]+", token):
            stated = str(issued.get("expires_in"))
            is_stated = re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", stated)
            return token, float(stated) if is_stated else _SECONDS_IF_UNSTATED
        reason = [str(issued[key]) for key in ("error", "error_description") if key in issued]
        detail = f"The issuer answered {answer.status}: {': '.join(reason) or 'no access_token'}"
        if self._exchanges and issued.get("error") in _REFUSES_CALLER:
            log.info("%s", jsontext.visible(jsontext.cut(exchange.secrets.redact(detail))))
            raise Forbidden(f"The issuer gives this caller no token for `{exchange.upstream}`.")
        raise exchange.failed("was not called, since its issuer gave no token", detail)

    async def _ask(self, exchange: Exchange, secret_in_body: bool) -> UpstreamResponse:
        grant = self._grant
        form = {"scope": " ".join(grant.scopes), "audience": grant.audience}
        if isinstance(grant, TokenExchange):
            form |= {"grant_type": _EXCHANGE, "resource": grant.resource}
            form |= {"subject_token": exchange.token, "subject_token_type": _ACCESS_TOKEN}
        else:
            form |= {"grant_type": "client_credentials"}
        headers = {"Accept": "application/json"}
        if secret_in_body:
            form |= {"client_id": grant.client_id, "client_secret": grant.client_secret}
        else:
            signed = basic(quote_plus(grant.client_id), quote_plus(grant.client_secret))
            headers["Authorization"] = signed
            exchange.secrets.add([grant.client_secret, signed])
        given = {name: value for name, value in form.items() if value}
        try:
            request = httpx2.Request("POST", self._url, headers=headers, data=given)
            return await self._pool.send(request)
        except (httpx2.RequestError, AnswerTooLarge) as error:
            what = "was not called, since its issuer gave no answer"
            raise exchange.failed(
                what, f"It {problem}." if (problem := tls_problem(error)) else repr(error)
            ) from None


def _refuses_client(answer: UpstreamResponse) -> bool:
    return answer.status == 401 or _json(answer).get("error") == "invalid_client"


def _json(answer: UpstreamResponse) -> dict[str, Any]:
    try:
        parsed = jsontext.loads(answer.content)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
