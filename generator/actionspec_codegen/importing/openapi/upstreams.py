"""Where an API is and how to sign in to it, as a spec's settings and upstreams."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from actionspec.contract.upstreams import FRAMING_HEADERS
from actionspec.urls import may_get_credentials

from ... import names
from ...bindings.http.language import TOKEN
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from .naming import snake_case
from .operations import Operation
from .prose import first_sentence, sentences
from .request import KEYS, literal

_BEARER = "bearer"
"""What `--security` takes for a bearer token that the document does not mention."""
_HOST_AND_PATH = r"[\w.:-]+(/[\w./~%:@+-]*)?"


class Upstreams:
    """Builds the `settings` and `upstreams` through which a spec reaches these operations.

    `security` names the scheme to sign in with. Without it, the one that most operations take wins.
    """

    def __init__(
        self,
        description: Description,
        operations: list[Operation],
        name: str,
        security: str | None,
        note: Callable[[str], None],
    ) -> None:
        self.api, self.security, self.note = description, security, note
        self.settings: dict[str, Any] = {}
        self.upstreams: dict[str, dict[str, Any]] = {}
        self._schemes = self._read_schemes()
        self._credentials: dict[tuple[str, ...], dict[str, Any]] = {}
        self._servers = self._main_servers()
        groups: dict[str, list[Operation]] = {}
        for operation in operations:
            groups.setdefault(self._own_url(operation), []).append(operation)
        self._names: dict[str, str] = {}
        for url in sorted(groups, key=bool):
            self._names[url] = self._add(url, groups[url], _identifier(name) or "api")

    def upstream_of(self, operation: Operation) -> str:
        return self._names[self._own_url(operation)]

    def _read_schemes(self) -> dict[str, dict[str, Any]]:
        api = self.api
        components = api.mapping(api.root.get("components"))
        stated = api.mapping(
            components.get("securitySchemes") or api.root.get("securityDefinitions")
        )
        schemes = {name: api.mapping(keys) for name, keys in stated.items()}
        schemes = {name: keys for name, keys in schemes.items() if _kind(keys)}
        if self.security == _BEARER:
            schemes.setdefault(_BEARER, {"type": "http", "scheme": "bearer"})
        if self.security is not None and self.security not in schemes:
            choices = ", ".join([*schemes, *([] if _BEARER in schemes else [_BEARER])])
            raise SourceError(
                f"--security {self.security} is no usable scheme; choose from {choices}"
            )
        return schemes

    def _main_servers(self) -> list[str]:
        root = self.api.root
        if self.api.version != "2.0":
            return [self._url(server) for server in self.api.items(root.get("servers"))]
        host, schemes = self.api.text(root.get("host")), self.api.items(root.get("schemes"))
        scheme = "http" if "http" in schemes and "https" not in schemes else "https"
        return [(f"{scheme}://{host}" if host else "") + self.api.text(root.get("basePath"))]

    def _url(self, server: Any) -> str:
        keys = self.api.mapping(server)
        variables = self.api.mapping(keys.get("variables"))

        def default(match: re.Match[str]) -> str:
            return (
                self.api.text(self.api.mapping(variables.get(match[1])).get("default")) or match[0]
            )

        return re.sub(r"\{([^{}]*)\}", default, self.api.text(keys.get("url"))).rstrip("/")

    def _own_url(self, operation: Operation) -> str:
        """The URL of the operation's own server, or "" if the document's serves it."""
        urls = [self._url(server) for server in operation.servers]
        return "" if not urls or self._servers[:1] in ([url] for url in urls) else urls[0]

    def _add(self, own_url: str, operations: list[Operation], main_name: str) -> str:
        if self.upstreams:
            steps = map(_identifier, re.split("[./]", re.sub("^https?:", "", own_url)))
            wanted = next((step for step in steps if step not in ("", "api", "www")), "other")
            name = names.unused(wanted.removesuffix("_url"), [*self.upstreams, "base"])
            setting, mark = f"{name}_url", "?"
        else:
            name, setting, mark = main_name, "base_url", ""
        example = own_url or (self._servers[0] if self._servers else "")
        what = f"the {name} part of the API" if mark else "the API"
        self.settings[setting + mark] = _url_setting(what, example)
        schemes = self._choose(operations)
        if schemes not in self._credentials:
            prefix = f"{name}_" if any(self._credentials) else ""
            self._credentials[schemes] = self._authenticate(schemes, prefix, operations)
        self.upstreams[name] = {"url": f"{{settings.{setting}}}"} | self._credentials[schemes]
        return name

    def _choose(self, operations: list[Operation]) -> tuple[str, ...]:
        """Returns the schemes to send together, which is nearly always one."""
        counts = Counter(
            tuple(required)
            for operation in operations
            for required in operation.security
            if required and required.keys() <= self._schemes.keys()
        )
        offered = list(counts) or ([] if self.upstreams else [(name,) for name in self._schemes])
        if self.security is not None:
            wanted = [schemes for schemes in offered if self.security in schemes]
            offered = wanted or (offered if self.upstreams else [(self.security,)])
        if not offered:
            if not self.upstreams:
                self.note("the document has no security scheme; `--security bearer` adds a token")
            return next(iter(self._credentials), ()) if not self._schemes else ()
        best = max(offered, key=lambda s: (counts[s], -len(s), _preference(self._schemes[s[0]])))
        others = [name for name in self._schemes if name not in best]
        if others and self.security is None and not self.upstreams:
            self.note(
                f"signs in with {' and '.join(best)}; `--security` takes {', '.join(others)} too"
            )
        return best

    def _authenticate(
        self, schemes: tuple[str, ...], prefix: str, operations: list[Operation]
    ) -> dict[str, Any]:
        """Adds the settings for these schemes, and returns the upstream's keys that use them."""
        keys: dict[str, Any] = {}
        for name in schemes:
            scheme = self._schemes[name]
            kind = _kind(scheme)
            if kind == "basic":
                user = self._setting(prefix + "username", "The user to sign in as.", secret=False)
                password = self._setting(prefix + "password", "That user's password.")
                keys["auth"] = {"basic": {"username": user, "password": password}}
            elif kind == "client":
                scopes = [
                    s for o in operations for r in o.security for s in self.api.items(r.get(name))
                ]
                keys["auth"] = {"clientCredentials": self._client(scheme, prefix, scopes)}
            else:
                setting = prefix + ("token" if name == schemes[0] else _identifier(name) or "key")
                place, key, value = self._token(scheme, setting)
                keys.setdefault(KEYS[place], {})[key] = value
        return keys

    def _token(self, scheme: dict[str, Any], setting: str) -> tuple[str, str, str]:
        """Returns the place of a token or an API key, its name there, and its template."""
        said = first_sentence(self.api.text(scheme.get("description")))
        if _kind(scheme) == "key":
            place, name = scheme["in"], str(scheme["name"])
            noun = "query parameter" if place == "query" else place
            words = sentences(f"The whole value of the {name} {noun}.", said)
            return place, name, self._setting(setting, words)
        word = str(scheme.get("scheme", "bearer")) if scheme.get("type") == "http" else "bearer"
        token = self._setting(setting, sentences(f"A {word.lower()} token for the API.", said))
        return "header", "Authorization", f"{literal(word[:1].upper() + word[1:])} {token}"

    def _client(self, scheme: dict[str, Any], prefix: str, scopes: list[Any]) -> dict[str, Any]:
        url = _token_url(scheme)
        if not _is_usable(url):
            setting = prefix + "token_url"
            self.settings[f"{setting}?"] = _url_setting("the OAuth token endpoint", url)
            self.note(f"the document's `tokenUrl` cannot get a secret as it is, so set `{setting}`")
            url = f"{{settings.{setting}}}"
        return {
            "tokenUrl": url,
            "clientId": self._setting(prefix + "client_id", "The OAuth client's id.", secret=False),
            "clientSecret": self._setting(prefix + "client_secret", "The OAuth client's secret."),
        } | ({"scopes": list(dict.fromkeys(map(str, scopes)))} if scopes else {})

    def _setting(self, wanted: str, description: str, *, secret: bool = True) -> str:
        """Adds an optional setting, and returns its placeholder."""
        name = names.unused(wanted, [key.rstrip("?") for key in self.settings])
        flag = {"secret": True} if secret else {}
        self.settings[f"{name}?"] = {"type": "string", **flag, "description": description}
        return f"{{settings.{name}}}"


def _url_setting(what: str, url: str) -> dict[str, Any]:
    setting: dict[str, Any] = {"type": "uri", "description": f"Where {what} is."}
    if re.fullmatch(f"https?://{_HOST_AND_PATH}", url, re.ASCII):
        return setting | {"examples": [url]}
    if url.startswith("/") or "." in url:
        lead = "It ends in" if url.startswith("/") else "The document gives"
        setting["description"] += f" {lead} {url}."
    return setting


def _identifier(text: str) -> str:
    return snake_case(text).lstrip("0123456789_")[:40]


def _kind(scheme: dict[str, Any]) -> str | None:
    """How a scheme signs in: "basic", "client", "key" or "token". None if we cannot use it."""
    word = str(scheme.get("scheme")).lower()
    match scheme.get("type"):
        case "basic":
            return "basic"
        case "http":
            return "basic" if word == "basic" else None if word in ("digest", "none") else "token"
        case "apiKey" if _is_sendable(scheme):
            return "key"
        case "oauth2" | "openIdConnect":
            return "client" if _token_url(scheme) else "token"
    return None


def _is_sendable(key: dict[str, Any]) -> bool:
    """Whether an API key has a place and a name that HTTP allows."""
    name = str(key.get("name") or "")
    if key.get("in") in ("header", "cookie"):
        return bool(re.fullmatch(TOKEN, name)) and name.lower() not in FRAMING_HEADERS
    return key.get("in") == "query" and bool(name)


def _is_usable(token_url: str) -> bool:
    """Whether it is complete, and is either relative or safe to send a secret to."""
    if re.fullmatch(f"https?://{_HOST_AND_PATH}", token_url, re.ASCII):
        return may_get_credentials(token_url)
    return re.fullmatch(r"(?!//)[\w./-]+", token_url, re.ASCII) is not None


def _preference(scheme: dict[str, Any]) -> int:
    """Ranks schemes that are equally common. A token beats a password, since it can be limited."""
    if _kind(scheme) == "token":
        return 2
    return int(scheme.get("in") == "header" and str(scheme.get("name")).lower() == "authorization")


def _token_url(scheme: dict[str, Any]) -> str:
    """The token endpoint of an OAuth scheme's client credentials flow, if it has one."""
    flow = scheme if scheme.get("flow") == "application" else scheme.get("flows")
    flow = flow.get("clientCredentials", flow) if isinstance(flow, dict) else None
    return str(flow.get("tokenUrl") or "") if isinstance(flow, dict) else ""
