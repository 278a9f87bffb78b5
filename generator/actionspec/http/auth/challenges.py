"""Telling a client where to sign in and what to ask for: challenges, and RFC 9728's metadata."""

import re
import string
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.types import Scope

from ...context import Caller
from ...errors import Forbidden, Unauthenticated
from ...pipeline.server import Server
from ..asgi import Rejected, header

METADATA_PATH = "/.well-known/oauth-protected-resource"

_SCOPE_PUNCTUATION = string.punctuation.replace('"', "").replace("\\", "")


class Challenge(Rejected):
    """A 401 or a 403 whose `WWW-Authenticate` header says how to get a token that will do."""

    def __init__(self, error: Unauthenticated | Forbidden, caller: Caller | None, how: str) -> None:
        super().__init__(error, headers={"WWW-Authenticate": how})
        self.caller, self.how = caller, how


def _fallback_scope(issuer: str, prefix: str) -> str:
    """For a server that needs no scope, since issuers refuse a request that names none."""
    is_entra = issuer.rstrip("/").endswith("/v2.0") or issuer.startswith("https://sts.windows.net/")
    # Entra learns from a scope which API the token is for. `.default` is whichever that API has.
    return quote(f"{prefix}.default", _SCOPE_PUNCTUATION) if is_entra and prefix else "openid"


class Resource:
    """This server as OAuth sees it: its URL, its issuer and the names of its scopes."""

    def __init__(
        self,
        server: Server[Any],
        path: str,
        url: str | None,
        issuer: str | None,
        prefix: str,
        first_scopes: Sequence[str],
    ) -> None:
        if url and not re.fullmatch(r"https?://[^\s\"\\#?]+", url, re.ASCII):
            raise ValueError("--resource is this server's URL, such as https://example.com/mcp")
        self._name = server.contract.server.name
        self._path, self._url, self._issuer, self._prefix = path, url, issuer, prefix
        needed = {scope for action in server.actions.values() for scope in action.scopes}
        self._first_scopes = self._named_scopes = self._as_requested(first_scopes or sorted(needed))
        if issuer and not self._first_scopes:
            self._first_scopes = [_fallback_scope(issuer, prefix)]

    def challenge(
        self,
        scope: Scope,
        error: Unauthenticated | Forbidden,
        caller: Caller | None,
        *,
        invalid_token: bool = False,
        also_needed: Sequence[str] = (),
    ) -> Challenge:
        url = urlsplit(self._own_url(scope))
        mount = quote(scope.get("root_path", ""))
        metadata = f"{url.scheme}://{url.netloc}{mount}{METADATA_PATH}{url.path.rstrip('/')}"
        needed = self._as_requested([*also_needed, *error.scopes])
        if caller is None or not needed:
            # A client registers with the scopes of its first challenge, and cannot get more later.
            needed = [*self._first_scopes, *needed]
        code = "insufficient_scope" if isinstance(error, Forbidden) else None
        parameters = {
            "error": "invalid_token" if invalid_token else code,
            "scope": " ".join(dict.fromkeys(needed)),
            "resource_metadata": metadata,
        }
        listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)
        return Challenge(error, caller, f"Bearer {listed}")

    def sign_in_scope(self, also: Iterable[str]) -> str:
        """What this server asks for when it signs a person in itself."""
        scopes = [*self._named_scopes, *self._as_requested(sorted(also))] or self._first_scopes
        return " ".join(dict.fromkeys(scopes))

    def metadata(self, scope: Scope) -> dict[str, Any]:
        scopes = self._first_scopes
        return {
            "resource": self._own_url(scope),
            **({"authorization_servers": [self._issuer]} if self._issuer else {}),
            **({"scopes_supported": scopes} if scopes else {}),
            "bearer_methods_supported": ["header"],
            "resource_name": self._name,
        }

    def _as_requested(self, scopes: Iterable[str]) -> list[str]:
        """A handler may build a scope from its input, so what a header cannot hold is escaped."""
        return [quote(f"{self._prefix}{scope}", _SCOPE_PUNCTUATION) for scope in scopes]

    def _own_url(self, scope: Scope) -> str:
        path = quote(scope.get("root_path", "") + self._path)
        return self._url or f"{scope['scheme']}://{header(scope, b'host')}{path}"
