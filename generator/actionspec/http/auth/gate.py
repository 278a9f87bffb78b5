"""Who is calling over HTTP, and the challenge for one who may not go on."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from starlette.types import Scope

from ...context import Caller
from ...contract import Action
from ...errors import Forbidden, Unauthenticated
from ...pipeline.invoke import invoke
from ...pipeline.server import Server, turned_away
from ...pipeline.telemetry import internal_error
from ..exchange import Rejected, header
from .tokens import Tokens

METADATA_PATH = "/.well-known/oauth-protected-resource"

_BEARER = re.compile(r"bearer +([!-+\--~]+) *", re.IGNORECASE)


class Gate:
    def __init__(
        self,
        server: Server[Any],
        path: str,
        *,
        tokens: Mapping[str, Caller] | None,
        issuer: str | None,
        resource: str | None,
        audience: str | None,
    ) -> None:
        self._server, self._path, self._issuer, self._resource = server, path, issuer, resource
        if resource and not re.fullmatch(r"https?://[^\s\"\\#?]+", resource, re.ASCII):
            raise ValueError("--resource is this server's URL, such as https://example.com/mcp")
        if issuer and not resource:
            raise ValueError(
                "--issuer needs --resource, the URL at which clients reach this server"
            )
        hook = server.hooks.verify_token
        if tokens is not None and (issuer or hook):
            raise ValueError("--tokens does not go with --issuer or a `verify_token` hook")
        self._verify: Callable[[str], Awaitable[Caller | None]] | None = None
        if hook is not None:
            self._verify = lambda token: invoke(hook, token, server.services)
        elif issuer and resource:
            from .issuer import Issuer

            self._verify = Issuer(issuer, audience or resource).verify
        elif tokens is not None:
            self._verify = Tokens(tokens).verify
        protected = [name for name, action in server.actions.items() if not action.public]
        if protected and self._verify is None:
            raise ValueError(
                f"`{protected[0]}` is protected, and nothing here could verify a token. Pass "
                "--issuer URL --resource URL, or --tokens FILE for development, or write the "
                "`verify_token` hook"
            )
        self.active = self._verify is not None
        """False when there is no way to sign in, and so nothing to sign in for."""
        self.guards_everything = self.active and len(protected) == len(server.actions)

    async def identify(self, scope: Scope) -> Caller | None:
        """None for a request without a token. One that has a token must verify."""
        credentials = header(scope, b"authorization")
        if credentials is None or self._verify is None:
            return None
        bearer = _BEARER.fullmatch(credentials)
        try:
            caller: object = await self._verify(bearer[1]) if bearer else None
            if caller is not None and not isinstance(caller, Caller):
                raise TypeError("`verify_token` must return a Caller or None")
        except Exception as error:  # noqa: BLE001
            problem = internal_error("a token could not be checked", error)
            raise Rejected(problem, 503, {"Retry-After": "5"}) from None
        if caller is None:
            raise self.challenge(scope, Unauthenticated("The token is not valid."), "invalid_token")
        return caller

    def admit(self, scope: Scope, caller: Caller | None, action: Action) -> None:
        if refusal := turned_away(action, caller):
            raise self.challenge(scope, refusal, "insufficient_scope" if caller else None)

    def require(self, scope: Scope, caller: Caller | None) -> None:
        """For what is not an action, and so has no `caller` line to make it public."""
        if caller is None and self.active:
            raise self.challenge(scope, Unauthenticated("This request needs a signed-in caller."))

    def challenge(
        self, scope: Scope, error: Unauthenticated | Forbidden, code: str | None = None
    ) -> Rejected:
        parts = urlsplit(self._resource_url(scope))
        mount = quote(scope.get("root_path", ""))
        parameters = {
            "error": code,
            "scope": " ".join(error.scopes),
            "resource_metadata": f"{parts.scheme}://{parts.netloc}{mount}{METADATA_PATH}"
            + parts.path.rstrip("/"),
        }
        listed = ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)
        return Rejected(error, headers={"WWW-Authenticate": f"Bearer {listed}"})

    def metadata(self, scope: Scope) -> dict[str, Any]:
        """RFC 9728. It lists no scopes: a client would ask for them all at its first sign-in."""
        return {
            "resource": self._resource_url(scope),
            **({"authorization_servers": [self._issuer]} if self._issuer else {}),
            "bearer_methods_supported": ["header"],
            "resource_name": self._server.contract.server.name,
        }

    def _resource_url(self, scope: Scope) -> str:
        path = quote(scope.get("root_path", "") + self._path)
        return self._resource or f"{scope['scheme']}://{header(scope, b'host')}{path}"
