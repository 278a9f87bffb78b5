"""From the claims of a JWT whose signature holds to a caller, if it is an access token for us."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...context import Caller
from ...jsontext import cut

_SCOPE_CLAIMS = ("scope", "scp")
_ROLE_CLAIMS = ("roles", "permissions")
_CLIENT_CLAIMS = ("client_id", "cid", "azp", "appid")
_PROFILE_CLAIMS = ("name", "preferred_username", "email", "upn", "unique_name")
_ID_TOKEN_CLAIMS = ("nonce", "at_hash", "c_hash")

# The values by which issuers say that a token is an access token, and those that say nothing.
_ACCESS = ("at+jwt", "access", "access_token", "bearer")
_UNTYPED = ("jwt", "jws", "jose")


class InvalidToken(Exception):
    """A token that signs nobody in. The message tells the log why, and never holds the token."""


@dataclass(frozen=True)
class AccessRules:
    """Which of an issuer's tokens are access tokens for this server, and where their scopes are."""

    audiences: Sequence[str]
    scope_claims: Sequence[str] = ()
    scope_prefix: str = ""

    def caller(self, header: Mapping[str, Any], claims: dict[str, Any]) -> Caller:
        """Raises InvalidToken for any other token, such as an ID token."""
        typed = _says_access_token(header, claims)
        audience = self._audience(claims)
        if "cnf" in claims:
            raise InvalidToken("it is bound to a key (`cnf`), and only bearer tokens are taken")
        if "events" in claims:
            raise InvalidToken("it is a logout or event token (`events`), not an access token")
        if not typed:
            self._refuse_id_token(claims, audience)
        subject = claims.get("sub") or claims.get("client_id")
        if not (subject and isinstance(subject, str)):
            raise InvalidToken("it has neither `sub` nor `client_id`")
        return Caller(subject, self._scopes(claims), claims)

    def _audience(self, claims: Mapping[str, Any]) -> str:
        """Which of our names the token is addressed to."""
        audience = claims.get("aud")
        # Cognito names the app client in place of an audience, unless the client sent a resource.
        if audience is None and claims.get("token_use") == "access":
            audience = claims.get("client_id")
        for name in audience if isinstance(audience, list) else [audience]:
            if isinstance(name, str) and any(
                name.rstrip("/") == a.rstrip("/") for a in self.audiences
            ):
                return name
        ours = " or ".join(map(quoted, self.audiences))
        raise InvalidToken(f"its audience is {quoted(audience)}, not {ours}; see --audience")

    def _refuse_id_token(self, claims: Mapping[str, Any], audience: str) -> None:
        """Tell an ID token by its claims, since most issuers do not say which kind a token is."""
        if any(name in claims for name in _SCOPE_CLAIMS):
            return
        if found := next((name for name in _ID_TOKEN_CLAIMS if name in claims), None):
            raise InvalidToken(f"it has `{found}` and no scopes, so it is an ID token")
        # An ID token's audience is a client's id, which is not a URI.
        if "://" in audience or audience.startswith("urn:"):
            return
        if not any(
            _claim(claims, name) is not None for name in (*_ROLE_CLAIMS, *self.scope_claims)
        ):
            raise InvalidToken("it has no scopes or roles, so it may be an ID token")
        # Entra puts a user's roles in ID tokens too, but names the client only in access tokens.
        about_a_person = any(name in claims for name in _PROFILE_CLAIMS)
        for_a_client = any(claims.get(name, audience) != audience for name in _CLIENT_CLAIMS)
        if about_a_person and not for_a_client:
            raise InvalidToken("it has a user's profile and no scopes, so it is an ID token")

    def _scopes(self, claims: Mapping[str, Any]) -> list[str]:
        scopes: list[Any] = []
        for name in self.scope_claims or _SCOPE_CLAIMS:
            value = _claim(claims, name) or []
            if not isinstance(value, str | list):
                raise InvalidToken(f"its `{name}` is neither text nor a list")
            scopes += value.split() if isinstance(value, str) else value
        return [s.removeprefix(self.scope_prefix) for s in scopes if isinstance(s, str)]


def quoted(value: Any) -> str:
    """A part of a token, safe to put in a log line."""
    return cut(json.dumps(value))


def _says_access_token(header: Mapping[str, Any], claims: Mapping[str, Any]) -> bool:
    """Whether the token names its kind. Raises InvalidToken if it names another."""
    typed = False
    for part, name in ((header, "typ"), (claims, "typ"), (claims, "token_use")):
        kind = str(part.get(name, "jwt")).lower().removeprefix("application/")
        if kind not in (*_ACCESS, *_UNTYPED):
            raise InvalidToken(f"its `{name}` is {quoted(part[name])}, not an access token's")
        typed = typed or kind in _ACCESS
    return typed


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """The claim of exactly this name, or else at this path, such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    outer, _, inner = name.partition(".")
    return _claim(claims[outer], inner) if isinstance(claims.get(outer), dict) else None
