"""Verifying an OAuth issuer's JWTs against the keys that it publishes."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, TypeAlias

import jwt

from ... import jsontext
from ...context import Caller
from ...logs import log
from .claims import AccessRules, InvalidToken, quoted
from .keys import FetchFailed, Key, Unreachable, fetch_keys, require_tls

ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)

FRESH_SECONDS = 300
"""After this, keys are fetched again behind the calls that use them."""
USABLE_SECONDS = 3600
"""After this, keys that could not be fetched again are no longer trusted."""

_SECONDS_BETWEEN_FETCHES = 1
_CLOCK_SKEW = 30
_MAX_REMEMBERED_TOKENS = 1000

_Signed: TypeAlias = tuple[dict[str, Any], bytes]
"""A token's header and its payload."""


class IssuerDown(Exception):
    """A token cannot be checked, because the issuer's keys cannot be fetched."""


class Issuer:
    """Verifies the access tokens of one issuer, and keeps its keys current."""

    def __init__(self, url: str, rules: AccessRules) -> None:
        require_tls(url)
        self._url, self._rules = url, rules
        self._keys: list[Key] = []
        self._signed: dict[str, _Signed] = {}
        """The latest tokens that these keys signed. A signature costs more than a whole call."""
        self._fetched = self._tried = -math.inf
        self._fetching: asyncio.Task[bool] | None = None

    async def check(self) -> None:
        """Fetch the keys at start. Raises ValueError if the issuer is wrong, not just down."""
        try:
            await self._fetch()
            self._fetched = time.monotonic()
        except Unreachable as problem:
            log.error("nobody can sign in until the issuer %s answers: %s", self._url, problem)
        except FetchFailed as problem:
            raise ValueError(f"--issuer {self._url} cannot be used: {problem}") from None

    async def verify(self, token: str) -> Caller:
        """Raises InvalidToken, or IssuerDown."""
        header, payload = await self._check_signature(token)
        claims = _object(payload)
        if claims.get("iss") != self._url:
            raise InvalidToken(
                f"its issuer is {quoted(claims.get('iss'))}, not {quoted(self._url)}"
            )
        _check_times(claims)
        return self._rules.caller(header, claims)

    async def _check_signature(self, token: str) -> _Signed:
        age = time.monotonic() - self._fetched
        usable = age <= USABLE_SECONDS
        if usable and (signed := self._signed.get(token) or self._decode(token)):
            if age > FRESH_SECONDS:
                self._refresh()
            return signed
        header = _header(token)
        # The issuer may have a new key, even under an id that we know.
        if await asyncio.shield(self._refresh()):
            if signed := self._decode(token):
                return signed
        elif not (usable and self._keys_for(header)):
            raise IssuerDown(f"the keys of {self._url} could not be fetched")
        key_id = quoted(header.get("kid"))
        raise InvalidToken(f"its signature fits no key of the issuer {self._url} (kid {key_id})")

    def _decode(self, token: str) -> _Signed | None:
        """The token's parts, if one of the keys signed them."""
        header = _header(token)
        for key in self._keys_for(header):
            try:
                payload = jwt.api_jws.decode(token, key.public_key, [header["alg"]])
            except (jwt.PyJWTError, TypeError, ValueError):
                continue
            if len(self._signed) >= _MAX_REMEMBERED_TOKENS:
                del self._signed[next(iter(self._signed))]
            self._signed[token] = header, payload
            return header, payload
        return None

    def _keys_for(self, header: dict[str, Any]) -> list[Key]:
        return [
            key
            for key in self._keys
            if header.get("kid") in (None, key.id) and key.algorithm in (None, header["alg"])
        ]

    def _refresh(self) -> asyncio.Task[bool]:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch_in_turn())
        return self._fetching

    async def _fetch(self) -> None:
        self._keys = await fetch_keys(self._url)
        self._signed.clear()

    async def _fetch_in_turn(self) -> bool:
        """Forged tokens share one fetch a second, and a key that is really new still gets in."""
        await asyncio.sleep(max(0, self._tried + _SECONDS_BETWEEN_FETCHES - time.monotonic()))
        try:
            await self._fetch()
        except FetchFailed as problem:
            log.error("cannot fetch the keys of %s: %s", self._url, problem)
            return False
        finally:
            self._tried = time.monotonic()
        self._fetched = self._tried
        return True


def _header(token: str) -> dict[str, Any]:
    try:
        header = jwt.get_unverified_header(token)
    except jwt.PyJWTError:
        raise InvalidToken("it is not a signed JWT") from None
    if header.get("alg") not in ALGORITHMS:
        raise InvalidToken(f"its algorithm is {quoted(header.get('alg'))}")
    return header


def _object(payload: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(claims := jsontext.loads(payload), dict):
            return claims
    raise InvalidToken("its claims are not a JSON object")


def _check_times(claims: dict[str, Any]) -> None:
    now = time.time()
    times = {name: claims[name] for name in ("exp", "nbf", "iat") if name in claims}
    if "exp" not in times or not all(isinstance(when, int | float) for when in times.values()):
        raise InvalidToken("it has no `exp`, or a time that is not a number")
    if times["exp"] <= now:
        raise InvalidToken(f"it expired {now - times['exp']:.0f} seconds ago by this clock")
    # The leeway is for a token that is a moment too new, not for one that has expired.
    if (early := max(times.get("nbf", 0), times.get("iat", 0)) - now) > _CLOCK_SKEW:
        raise InvalidToken(f"it is not valid yet, for {early:.0f} more seconds by this clock")
