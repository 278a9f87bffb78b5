"""Verifying an OAuth issuer's JWTs against the keys that it publishes."""

import asyncio
import math
import time
from typing import Any
from urllib.parse import urlsplit

import anyio.to_thread
import httpx2
import jwt

from ...context import Caller
from ...pipeline.telemetry import log
from ..origins import LOOPBACK

ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)

FRESH_SECONDS = 300
"""After this, keys are fetched again behind the calls that use them."""
USABLE_SECONDS = 3600
"""After this, keys that could not be fetched again are no longer trusted."""

_SECONDS_BETWEEN_FETCHES = 1
_SECONDS_TO_ANSWER = 5
_CLOCK_SKEW = 30


class IssuerDown(Exception):
    pass


class Issuer:
    def __init__(self, url: str, audience: str) -> None:
        _require_tls(url)
        self._url = url
        self._audiences = [audience, audience.rstrip("/"), audience.rstrip("/") + "/"]
        self._keys: list[tuple[dict[str, Any], jwt.PyJWK]] = []
        self._fetched = self._tried = -math.inf
        self._fetching: asyncio.Task[bool] | None = None

    async def verify(self, token: str) -> Caller | None:
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            return None
        if header.get("alg") not in ALGORITHMS:
            return None
        age = time.monotonic() - self._fetched
        if age > USABLE_SECONDS or not self._keys_for(header):
            if not await asyncio.shield(self._refresh()):
                raise IssuerDown(f"the keys of {self._url} could not be fetched")
        elif age > FRESH_SECONDS:
            self._refresh()
        for key in self._keys_for(header):
            try:
                claims = jwt.decode(
                    token,
                    key.key,
                    [header["alg"]],
                    {"require": ["exp", "iss", "aud"]},
                    audience=self._audiences,
                    issuer=self._url,
                    leeway=_CLOCK_SKEW,
                )
            except (jwt.PyJWTError, TypeError, ValueError):
                continue
            # The leeway is for a token that is a moment too new, not for one that has expired.
            return _caller(claims) if float(claims["exp"]) > time.time() else None
        return None

    def _keys_for(self, header: dict[str, Any]) -> list[jwt.PyJWK]:
        return [
            key
            for published, key in self._keys
            if header.get("kid") in (None, key.key_id)
            and published.get("alg", header["alg"]) == header["alg"]
        ]

    def _refresh(self) -> asyncio.Task[bool]:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch_in_turn())
        return self._fetching

    async def _fetch_in_turn(self) -> bool:
        """Made-up key ids share one fetch a second, and a key that is really new still gets in."""
        await asyncio.sleep(max(0, self._tried + _SECONDS_BETWEEN_FETCHES - time.monotonic()))
        try:
            self._keys = await anyio.to_thread.run_sync(self._fetch, abandon_on_cancel=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
            log.error("cannot fetch the keys of %s: %r", self._url, error)
            return False
        finally:
            self._tried = time.monotonic()
        self._fetched = self._tried
        return True

    def _fetch(self) -> list[tuple[dict[str, Any], jwt.PyJWK]]:
        with httpx2.Client(timeout=_SECONDS_TO_ANSWER) as http:
            found = next(
                (r for url in self._metadata_urls() if (r := http.get(url)).is_success), None
            )
            if found is None:
                raise ValueError("it publishes no authorization server metadata")
            metadata = found.json()
            if metadata["issuer"] != self._url:
                raise ValueError(f"it calls itself {metadata['issuer']!r}; pass exactly that")
            _require_tls(metadata["jwks_uri"])
            published = http.get(metadata["jwks_uri"]).raise_for_status().json()["keys"]
        keys = []
        for entry in published:
            if isinstance(entry, dict) and entry.get("use", "sig") == "sig":
                try:
                    keys.append((entry, jwt.PyJWK(entry)))
                except jwt.PyJWTError as error:
                    log.warning("skipping the key %r of %s: %s", entry.get("kid"), self._url, error)
        return keys

    def _metadata_urls(self) -> list[str]:
        """RFC 8414's place and OpenID Connect's two, in the order that MCP gives."""
        parts = urlsplit(self._url)
        origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
        places = [
            f"{origin}/.well-known/oauth-authorization-server{path}",
            f"{origin}/.well-known/openid-configuration{path}",
            f"{origin}{path}/.well-known/openid-configuration",
        ]
        return list(dict.fromkeys(places))


def _caller(claims: dict[str, Any]) -> Caller | None:
    subject = claims.get("sub") or claims.get("client_id")
    scopes = claims.get("scope", claims.get("scp", []))
    scopes = scopes.split() if isinstance(scopes, str) else scopes
    if not (subject and isinstance(subject, str) and isinstance(scopes, list)):
        return None
    return Caller(subject, [scope for scope in scopes if isinstance(scope, str)], claims)


def _require_tls(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK):
        raise ValueError(f"{url} must be an https URL, unless it is on this machine")
