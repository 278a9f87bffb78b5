"""The owner of a request, to whom its keys, approvals, tasks, sessions and limits belong."""

import hashlib
from collections.abc import Collection
from functools import cached_property
from typing import Any

from .context import Caller
from .contract import Contract, placeholders
from .errors import Forbidden
from .jsontext import canonical

_PER_TOKEN = frozenset(
    {"exp", "iat", "nbf", "jti", "sid", "nonce", "at_hash", "c_hash", "s_hash", "cnf", "typ"}
    | {"auth_time", "acr", "amr", "scope", "scopes", "scp", "ver"}
    # Entra
    | {"aio", "uti", "rh", "ipaddr", "in_corp", "pwd_exp", "acrs", "azpacr", "appidacr"}
    | {"signin_state", "login_hint"}
    # Auth0, Keycloak and Cognito
    | {"gty", "permissions", "session_state", "origin_jti", "event_id", "device_key", "version"}
)
"""The claims that describe one token or one sign-in, and so change when a token is renewed."""
_PER_TOKEN_PREFIX = "xms_"
_OF_THE_CLIENT = frozenset({"aud", "azp", "appid", "cid", "client_id", "allowed-origins"})


class Owner:
    """The sender of a request, as the server tells senders apart."""

    __slots__ = ("_owners", "caller", "name")

    def __init__(self, owners: "Owners", caller: Caller | None, address: str | None) -> None:
        self._owners = owners
        self.caller = caller
        """With its `tenant`, if the server has one and the caller's claim is valid."""
        self.name = f"caller {caller.id}" if caller else f"address {address}"
        """Whose limits and shares a request counts against."""
        if caller and caller.tenant is not None:
            self.name = f"tenant {caller.tenant!r} {self.name}"

    @property
    def identity(self) -> str:
        """Who may use an approval, a task, a session or a kept outcome that this sender made.

        One user in two tenants has two identities, with `server.tenant` or without it. All who
        are signed out have the same one, so for them the token or id itself is the credential.
        """
        return self._identity(())

    @property
    def identity_in_any_client(self) -> str:
        """As `identity`, but the same when that person signs in through another OAuth client."""
        return self._identity(_OF_THE_CLIENT)

    def _identity(self, ignored: Collection[str]) -> str:
        if self.caller is None:
            return ""
        claims = self._owners.lasting_claims(self.caller)
        kept = {name: value for name, value in claims.items() if name not in ignored}
        return hashlib.sha256(canonical([self.name, kept]).encode()).hexdigest()[:32]


class Owners:
    """Finds the owner of each request to one server."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._tenant = contract.server.tenant

    def of(self, caller: Caller | None, address: str | None = None) -> Owner:
        if caller is not None and self._tenant is not None:
            caller = caller.in_tenant(self._tenant_of(caller))
        return Owner(self, caller, address)

    def tenant_error(self, owner: Owner) -> Forbidden | None:
        """The error for a signed-in caller whose claims do not name one tenant."""
        if self._tenant is None or owner.caller is None or owner.caller.tenant is not None:
            return None
        [claim] = placeholders.claims(self._tenant)
        return Forbidden(f"This server needs the claim `{claim}` to name the caller's one tenant.")

    def lasting_claims(self, caller: Caller) -> dict[str, Any]:
        """The claims that may decide what a call does, and that a renewed token still has.

        Without a tenant that is nearly all of them, since a handler may read any.
        """
        return {
            name: sorted(map(canonical, value)) if isinstance(value, list | tuple | set) else value
            for name, value in caller.claims.items()
            if name not in _PER_TOKEN
            and not name.startswith(_PER_TOKEN_PREFIX)
            and (self._tenant is None or caller.tenant is None or name in self._in_placeholders)
        }

    @cached_property
    def _in_placeholders(self) -> list[str]:
        return placeholders.claims(self._contract.to_data())

    def _tenant_of(self, caller: Caller) -> str | None:
        try:
            tenant = placeholders.fill(self._tenant, placeholders.Values((), {}, caller=caller))
        except Forbidden:
            return None
        return str(tenant) if type(tenant) in (str, int) and str(tenant).strip() else None
