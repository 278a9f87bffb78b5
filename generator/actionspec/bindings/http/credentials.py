"""What an upstream adds to every request: its headers, query, cookies and `auth`."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import urljoin

from ...context import Caller
from ...contract import placeholders
from ...contract.placeholders import Lookup, Values
from ...contract.upstreams import (
    FRAMING_HEADERS,
    ClientCredentials,
    Upstream,
    base_url_problem,
    is_credential,
    needs_caller,
)
from ...models import MISSING
from ...urls import may_get_credentials
from ..tls import tls_context
from . import styles
from .exchange import Exchange, Headers, Pairs
from .parameters import BadValue, check_claims
from .tokens import TokenCache, basic

CredentialsHook: TypeAlias = Callable[[Exchange], Awaitable[Mapping[str, str] | None]]


@dataclass(repr=False)
class Additions:
    """An upstream's own parameters, filled for one caller."""

    headers: Headers = field(default_factory=dict)
    query: Pairs = field(default_factory=list)
    cookies: Pairs = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    """Each credential among them, in the forms in which an upstream might quote it."""
    secret_query: Pairs = field(default_factory=list)
    """The query parameters that are the server's credentials, which links in answers may repeat."""


class Credentials:
    """The credentials of one upstream. Raises ValueError if the settings make them unusable."""

    def __init__(
        self,
        upstream: Upstream,
        base_url: str,
        settings: Mapping[str, Any],
        secret_settings: Collection[str],
    ) -> None:
        self._upstream = upstream
        self._settings = settings
        self._secret_settings = secret_settings
        self._varies = needs_caller(upstream)
        self._claims = placeholders.claims([upstream.headers, upstream.query, upstream.cookies])
        values = Values((), {}, settings)
        try:
            self._sample = self._filled(lambda n: "x" if n.startswith("caller.") else values(n))
        except BadValue as problem:
            raise ValueError(f"`{'`, `'.join(problem.names)}` {problem}") from None
        grant = _grant(upstream, base_url, values)
        self.tokens = (
            None
            if grant is None
            else TokenCache(grant, tls_context(upstream.tls, settings, trust_system=True))
        )
        self.are_sent = bool(self._sample.secrets or grant)
        used = (
            ()
            if self.are_sent
            else placeholders.names(
                upstream.model_dump(include={"headers", "query", "cookies", "auth"})
            )
        )
        self.unset = [
            name.removeprefix("settings.")
            for name in dict.fromkeys(used)
            if name.startswith("settings.") and values(name) in (MISSING, None)
        ]
        """If no credential is sent, the settings that one would need."""

    def additions(self, caller: Caller | None) -> Additions:
        """Raises BadValue for a claim that is empty, or that a header cannot hold."""
        if self._varies:
            values = Values((), {}, self._settings, caller)
            check_claims(self._claims, values)
            return self._filled(values)
        return self._sample

    def _filled(self, lookup: Lookup) -> Additions:
        upstream, added = self._upstream, Additions()
        for kind in ("headers", "query", "cookies"):
            for name, template in getattr(upstream, kind).items():
                if (text := _text(template, lookup)) is None:
                    continue
                is_secret = is_credential(name, template, self._secret_settings)
                if is_secret or kind == "cookies":
                    added.secrets += credential_forms(text)
                if kind == "query":
                    added.query.append((styles.in_url(name), styles.in_url(text)))
                    if is_secret and "{caller." not in template:
                        added.secret_query.append((name, text))
                elif kind == "cookies":
                    # The value is as a browser holds it, so it is escaped already.
                    added.cookies.append((name, styles.in_cookie(text).replace("%25", "%")))
                else:
                    try:
                        added.headers[name.lower()] = name, styles.header_value(text)
                    except styles.Unsendable as problem:
                        raise BadValue(problem, placeholders.names(template)) from None
        if upstream.auth and (login := upstream.auth.basic):
            username, password = _text(login.username, lookup), _text(login.password, lookup)
            if password is None and is_credential("", login.username, self._secret_settings):
                # A secret user name is an API key, which needs no password.
                password = ""
            if username is not None and password is not None:
                signed = basic(username, password)
                added.headers["authorization"] = "Authorization", signed.encode()
                added.secrets += [password or username, *credential_forms(signed)]
        return added


def _text(template: str, lookup: Lookup) -> str | None:
    """None if a value is absent. A token that was read from a file loses its final line break."""
    text = placeholders.fill_text(template, lambda name: _or_missing(lookup(name)))
    return None if text is MISSING else str(text).strip("\r\n")


def _or_missing(value: Any) -> Any:
    return MISSING if value is None else value


def _grant(upstream: Upstream, base_url: str, values: Values) -> ClientCredentials | None:
    """The upstream's OAuth grant with its settings filled in. None if it lacks one it needs."""
    auth = upstream.auth
    if auth is None or (grant := auth.client_credentials or auth.token_exchange) is None:
        return None
    filled: dict[str, Any] = {
        key: tuple(filter(None, (_text(scope, values) for scope in template)))
        if key == "scopes"
        else template and _text(template, values)
        for key, template in grant
    }
    if None in (filled["token_url"], filled["client_id"], filled["client_secret"]):
        return None
    url = filled["token_url"] = urljoin(base_url + "/", filled["token_url"])
    if problem := base_url_problem(url.partition("?")[0]):
        raise ValueError(f"its `tokenUrl` {problem}")
    if not upstream.insecure and not may_get_credentials(url):
        raise ValueError(plain_http_problem("its `tokenUrl`"))
    return grant.model_copy(update=filled)


def plain_http_problem(url_name: str) -> str:
    """Why credentials are not sent to a URL, and what to do about it."""
    return (
        f"{url_name} is plain HTTP to another machine, which would expose credentials; "
        "use https, or give the upstream `insecure: true` in the spec"
    )


def credential_forms(credential: str) -> list[str]:
    """A credential with and without a scheme such as `Bearer`."""
    return [credential, credential.strip().rpartition(" ")[2]]


async def from_hook(hook: CredentialsHook, exchange: Exchange) -> Headers:
    """The headers that the user's hook gives. One that cannot be sent is a fault in the hook."""
    given = await hook(exchange)
    if given is not None and not isinstance(given, Mapping):
        raise TypeError("the `credentials` hook must return a mapping of headers, or None")
    headers: Headers = {}
    for name, value in (given or {}).items():
        if not isinstance(value, str) or name.lower() in FRAMING_HEADERS:
            raise TypeError(f"the `credentials` hook cannot set the header {name!r} to that")
        exchange.secrets.add(credential_forms(value))
        # Other headers may hold data, such as a tenant's name, which a result must keep.
        if is_credential(name, "", ()):
            exchange.secrets.add_credential(value)
        try:
            headers[name.lower()] = name, styles.header_value(value.strip())
        except styles.Unsendable as problem:
            raise ValueError(f"the `credentials` hook's header {name!r} {problem}") from None
    return headers
