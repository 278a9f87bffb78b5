"""Authenticating HTTP requests, and enforcing each action's `caller` rule."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mcp.server.auth.middleware.auth_context import auth_context_var
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.types import Scope

from ...context import Caller
from ...contract import Action
from ...contract.access import access_error
from ...errors import Unauthenticated
from ...invoke import Threads, invoke
from ...pipeline.calls import Call, Surface
from ...pipeline.server import Server
from ...pipeline.telemetry import internal_error
from ..asgi import Rejected, address, header
from ..peer import HttpPeer
from .challenges import Challenge, Resource
from .claims import AccessRules, InvalidToken, quoted
from .tokens import FixedTokens

if TYPE_CHECKING:
    from .issuer import Issuer

_BEARER = re.compile(r"bearer +([!-+\--~]+) *", re.IGNORECASE)
_log = logging.getLogger("actionspec.http")


class Gate:
    """Verifies bearer tokens, and challenges the requests that an action's `caller` line refuses.

    Tokens are checked by the `verify_token` hook, else against `issuer`, else against `tokens`.
    """

    def __init__(
        self,
        server: Server[Any],
        resource: Resource,
        tokens: Mapping[str, Caller] | None,
        issuer: str | None,
        rules: AccessRules,
        *,
        require_sign_in: bool,
    ) -> None:
        self._server, self.resource = server, resource
        self._issuer: Issuer | None = None
        self._hook_threads = Threads("the `verify_token` hook")
        self._verify: Callable[[str], Awaitable[Caller]] | None = None
        if tokens is not None and (issuer or server.hooks.verify_token):
            raise ValueError("--tokens does not go with --issuer or a `verify_token` hook")
        if server.hooks.verify_token:
            self._verify = self._ask_the_hook
        elif issuer:
            self._issuer = _issuer_at(issuer, rules)
            self._verify = self._issuer.verify
        elif tokens is not None:
            self._verify = FixedTokens(tokens).verify
        protected = [name for name, action in server.actions.items() if not action.public]
        if (protected or require_sign_in) and self._verify is None:
            cause = f"`{protected[0]}` is protected" if protected else "--require-sign-in is given"
            raise ValueError(
                f"{cause}, and nothing here could verify a token. Pass "
                "--issuer URL --resource URL, or --tokens FILE for development, or write the "
                "`verify_token` hook"
            )
        self.active = self._verify is not None
        """False when there is no way to sign in, and so nothing to sign in for."""
        all_protected = self.active and len(protected) == len(server.actions)
        self.guards_everything = require_sign_in or all_protected

    async def check(self) -> None:
        """Raises ValueError if the issuer is one that nobody could ever sign in with."""
        if self._issuer:
            await self._issuer.check()

    async def verify(self, token: str) -> Caller:
        """Raises InvalidToken."""
        assert self._verify is not None
        return await self._verify(token)

    async def identify(self, scope: Scope) -> HttpPeer:
        """The client of this request. It needs no token, but one that it sends must verify."""
        if self._verify is None or (credentials := header(scope, b"authorization")) is None:
            peer = HttpPeer(scope, self._server.owners, None, None)
            peer.signed_out = self.active
            return peer
        try:
            if not (bearer := _BEARER.fullmatch(credentials)):
                raise InvalidToken("the Authorization header is not `Bearer` and one token")
            return HttpPeer(scope, self._server.owners, await self._verify(bearer[1]), bearer[1])
        except InvalidToken as reason:
            _log.warning("refused a token from %s: %s", address(scope), reason)
            error = Unauthenticated("The token is not valid.")
            raise self.resource.challenge(scope, error, None, invalid_token=True) from None
        except Exception as error:  # noqa: BLE001
            problem = internal_error("a token could not be checked", error)
            raise Rejected(problem, 503, {"Retry-After": "5"}) from None

    def admit(self, scope: Scope, peer: HttpPeer, action: Action) -> None:
        """Challenge a client that the action's `caller` line refuses."""
        if refusal := access_error(action, peer.caller):
            raise self.resource.challenge(scope, refusal, peer.caller)
        if self.guards_everything:
            self.require_caller(scope, peer)

    def require_caller(self, scope: Scope, peer: HttpPeer) -> None:
        """Challenge a signed-out client, for what has no `caller` line to make it public."""
        if peer.signed_out:
            error = Unauthenticated("This request needs a signed-in caller.")
            raise self.resource.challenge(scope, error, None)

    def step_up(self, scope: Scope, peer: HttpPeer, action: Action | None) -> Challenge | None:
        """The challenge for a call that was let in, and then refused for want of a scope."""
        if peer.refusal is None or not self.active:
            return None
        needed = action.scopes if action else ()
        return self.resource.challenge(scope, peer.refusal, peer.caller, also_needed=needed)

    async def record(
        self, scope: Scope, challenge: Challenge, surface: Surface, called: tuple[str, Any] | None
    ) -> None:
        """Log a refusal, and audit it if `called` gives an action's name and arguments."""
        if called is None:
            log_refusal(scope, challenge, challenge.caller)
        else:
            call = Call(*called, challenge.caller, address(scope), surface=surface)
            await self._server.refuse(call, challenge.error)

    async def _ask_the_hook(self, token: str) -> Caller:
        hook, services = self._server.hooks.verify_token, self._server.services
        assert hook is not None
        caller = await invoke(hook, token, services, threads=self._hook_threads)
        if caller is None:
            raise InvalidToken("the `verify_token` hook returned None")
        if not isinstance(caller, Caller):
            raise TypeError("`verify_token` must return a Caller or None")
        return caller


def _issuer_at(url: str, rules: AccessRules) -> "Issuer":
    # Imported late, so that only servers with an issuer load a JWT library.
    from .issuer import Issuer

    return Issuer(url, rules)


def log_refusal(scope: Scope, rejected: Rejected, caller: Caller | None = None) -> None:
    """The one line for a refused request that names no action."""
    _log.info(
        "path=%s caller=%s outcome=%s status=%d from=%s: %s",
        quoted(scope["path"]),
        quoted(caller.id) if caller else "-",
        rejected.error._tag,
        rejected.response.status_code,
        address(scope),
        rejected.error.message,
    )


@contextmanager
def sdk_access_token(peer: HttpPeer, action: Action | None) -> Iterator[None]:
    """Set what the SDK's `get_access_token()` gives. A public action is never told who calls."""
    user = None
    if peer.caller and peer.token and not (action and action.public):
        token = AccessToken(
            token=peer.token,
            client_id=str(peer.caller.claims.get("client_id", peer.caller.id)),
            subject=peer.caller.id,
            scopes=sorted(peer.caller.scopes),
            claims=dict(peer.caller.claims),
        )
        user = AuthenticatedUser(token)
    before = auth_context_var.set(user)
    try:
        yield
    finally:
        auth_context_var.reset(before)
