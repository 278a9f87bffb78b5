"""Where an API is and how to sign in to it, as a spec's settings and upstreams."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from actionspec.urls import may_get_credentials

from ... import names
from ...sources.descriptions import Description
from ...sources.errors import SourceError
from ..draft import literal
from .naming import snake_case
from .operations import Operation
from .prose import first_sentence, sentences
from .request import KEYS
from .security import auth_scheme, kind_of, read_schemes, token_url

_Schemes: TypeAlias = tuple[str, ...]
"""The names of the security schemes that are sent together, which is nearly always one."""

_BEARER = "bearer"
"""What `--security` takes for a bearer token that the document does not mention."""
_HOST_AND_PATH = r"[\w.:-]+(/[\w./~%:@+-]*)?"
TLS_SETTINGS = {
    "ca_file": "A PEM file with the API's certificate authority, if that is a private one.",
    "cert_file": "A PEM file with a client certificate, if the API wants one.",
    "key_file": "A PEM file with that certificate's key.",
}


class Upstreams:
    """Builds the `settings` and `upstreams` through which a spec reaches these operations.

    There is an upstream for each server and credential. `security` names the main one's scheme.
    Without it, the one that most operations take wins, or most of those that are `imported`.
    """

    def __init__(
        self,
        description: Description,
        operations: Collection[Operation],
        name: str,
        security: str | None,
        note: Callable[[str], None],
        imported: Collection[Operation] = (),
    ) -> None:
        self.api, self.security, self.note = description, security, note
        self.settings: dict[str, Any] = {}
        self.upstreams: dict[str, dict[str, Any]] = {}
        self._schemes = self._usable_schemes()
        self._credentials: dict[str, dict[str, Any]] = {}
        """The keys of an upstream that send each scheme."""
        self._tokens: dict[str, str] = {}
        """The placeholder of each token and key, by its scheme or else its parameter."""
        self._servers = self._main_servers()
        self._imported, self._operations = imported, [*imported, *operations]
        self._of_operation: dict[str, tuple[str, _Schemes]] = {}
        groups: dict[str, list[Operation]] = {}
        for operation in self._operations:
            groups.setdefault(self._own_url(operation), []).append(operation)
        for url in sorted(groups, key=bool):
            deciding = [o for o in imported if self._own_url(o) == url] or groups[url]
            self._add_server(url, groups[url], self._choose(deciding), _identifier(name) or "api")
        for setting, text in TLS_SETTINGS.items():
            self.settings[f"{setting}?"] = {"type": "string", "description": text}

    def name_of(self, operation: Operation) -> str:
        return self._of_operation[operation.route][0]

    def credential(self, operation: Operation, parameter: str, *, required: bool) -> str | None:
        """Returns the template for a parameter that is the credential, or None to leave it out."""
        schemes = self._of_operation[operation.route][1]
        if schemes and not required:
            return None
        key = parameter.lower()
        for name in (name for name in schemes if name in self._tokens):
            is_bearer = kind_of(self._schemes[name]) == "token"
            wire_name = str(self._schemes[name].get("name", "authorization")).lower()
            if wire_name == key or ("token" in key and (is_bearer or wire_name == "authorization")):
                return self._tokens[name]
        if (own := f"parameter {key}") not in self._tokens:
            wanted = "token" if key == "authorization" else _identifier(key.removeprefix("x-"))
            self._tokens[own] = self._setting(wanted, f"The whole value of `{parameter}`.")
        return self._tokens[own]

    def _usable_schemes(self) -> dict[str, dict[str, Any]]:
        stated = read_schemes(self.api)
        schemes = {name: keys for name, keys in stated.items() if kind_of(keys)}
        for name in (name for name in stated if name not in schemes):
            self.note(f"the security scheme {name} is of a kind that cannot be sent")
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

    def _add_server(
        self, own_url: str, operations: list[Operation], usual: _Schemes, main_name: str
    ) -> None:
        """Adds an upstream that sends the `usual` schemes, and one for each other credential."""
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
        self._add_upstream(name, setting, usual, f"{name}_" if self._credentials else "")
        added = {usual: name}
        is_forced = self.security is not None and not any(
            self.security in each for o in self._operations for each in o.security
        )
        for operation in operations:
            offered = [] if is_forced else self._offered(operation)
            covered = (s for s in added if any(set(each) <= set(s) for each in offered))
            schemes = next(covered, None) or max(offered, key=self._rank, default=usual)
            schemes = () if operation.anonymous and not is_forced else schemes
            if schemes not in added:
                own = _identifier(schemes[-1]) or "other" if schemes else "public"
                added[schemes] = names.unused(f"{name}_{own}", self.upstreams)
                self._add_upstream(added[schemes], setting, schemes, f"{own}_")
                if schemes:
                    self.note(
                        f"the upstream {added[schemes]} signs in with {' and '.join(schemes)}"
                    )
            self._of_operation[operation.route] = added[schemes], schemes

    def _add_upstream(self, name: str, url_setting: str, schemes: _Schemes, prefix: str) -> None:
        keys: dict[str, Any] = {"url": f"{{settings.{url_setting}}}"}
        for scheme in schemes:
            if scheme not in self._credentials:
                token = re.sub("(key|token)_token$", r"\1", f"{prefix}token")
                token = token if scheme == schemes[0] else _identifier(scheme) or "key"
                self._credentials[scheme] = self._authenticate(scheme, prefix, token)
            for key, entries in self._credentials[scheme].items():
                keys[key] = entries if key == "auth" else keys.get(key, {}) | entries
        keys["tls"] = {each.removesuffix("_file"): f"{{settings.{each}}}" for each in TLS_SETTINGS}
        self.upstreams[name] = keys | {"lenient": True, "selectFields": True}

    def _offered(self, operation: Operation) -> list[_Schemes]:
        return [
            tuple(each)
            for each in operation.security
            if each and each.keys() <= self._schemes.keys()
        ]

    def _rank(self, schemes: _Schemes) -> tuple[int, int]:
        """Ranks equally common schemes. A token beats a password, since it can be limited."""
        first = self._schemes[schemes[0]]
        is_header = first.get("in") == "header" and str(first["name"]).lower() == "authorization"
        return -len(schemes), 2 if kind_of(first) == "token" else int(is_header)

    def _choose(self, operations: list[Operation]) -> _Schemes:
        """Returns the schemes that most of these operations take."""
        counts = Counter(each for operation in operations for each in self._offered(operation))
        offered = list(counts) or ([] if self.upstreams else [(name,) for name in self._schemes])
        if self.security is not None:
            wanted = [schemes for schemes in offered if self.security in schemes]
            offered = wanted or (offered if self.upstreams else [(self.security,)])
        if not offered:
            if not (self.upstreams or self._imported):
                self.note("the document has no security scheme; `--security bearer` adds a token")
            return ()
        best = max(offered, key=lambda schemes: (counts[schemes], self._rank(schemes)))
        others = [name for name in self._schemes if name not in best]
        if others and self.security is None and not self.upstreams:
            self.note(
                f"signs in with {' and '.join(best)}; `--security` takes {', '.join(others)} too"
            )
        return best

    def _authenticate(self, name: str, prefix: str, token_setting: str) -> dict[str, Any]:
        """Adds the settings for a scheme, and returns the upstream's keys that use them."""
        scheme = self._schemes[name]
        said = first_sentence(self.api.text(scheme.get("description")))
        match kind_of(scheme):
            case "tls":
                return {}
            case "basic":
                is_key = re.search(
                    "key|token", self.api.text(scheme.get("description")), re.IGNORECASE
                )
                text = "The user to sign in as, or the API key that stands for one."
                text = text if is_key else "The user to sign in as."
                user = self._setting(prefix + "username", text, secret=bool(is_key))
                password = self._setting(
                    prefix + "password", "That user's password, if any.", default=""
                )
                return {"auth": {"basic": {"username": user, "password": password}}}
            case "client":
                return {"auth": {"clientCredentials": self._client(name, prefix)}}
            case "key":
                place, key = scheme["in"], str(scheme["name"])
                noun = "query parameter" if place == "query" else place
                text = sentences(f"The whole value of the {key} {noun}.", said)
                self._tokens[name] = self._setting(token_setting, text)
                return {KEYS[place]: {key: self._tokens[name]}}
        word = auth_scheme(scheme)
        text = sentences(f"A {word.lower()} token for the API.", said)
        token = self._tokens[name] = self._setting(token_setting, text)
        return {"headers": {"Authorization": f"{literal(word[:1].upper() + word[1:])} {token}"}}

    def _client(self, name: str, prefix: str) -> dict[str, Any]:
        scheme = self._schemes[name]
        if others := [f for f in self.api.mapping(scheme.get("flows")) if f != "clientCredentials"]:
            self.note(
                f"{name} signs in as the OAuth client; to send a user's token from "
                f"{' or '.join(others)} instead, import with `--security bearer`"
            )
        url = token_url(scheme)
        if not _is_usable(url):
            setting = prefix + "token_url"
            self.settings[f"{setting}?"] = _url_setting("the OAuth token endpoint", url)
            self.note(f"the document's `tokenUrl` cannot get a secret as it is, so set `{setting}`")
            url = f"{{settings.{setting}}}"
        required = (each.get(name) for operation in self._operations for each in operation.security)
        scopes = [str(scope) for each in required for scope in self.api.items(each)]
        return {
            "tokenUrl": url,
            "clientId": self._setting(prefix + "client_id", "The OAuth client's id.", secret=False),
            "clientSecret": self._setting(prefix + "client_secret", "The OAuth client's secret."),
        } | ({"scopes": list(dict.fromkeys(scopes))} if scopes else {})

    def _setting(self, wanted: str, description: str, *, secret: bool = True, **keys: str) -> str:
        """Adds an optional setting, and returns its placeholder."""
        name = names.unused(wanted, [key.rstrip("?") for key in self.settings], TLS_SETTINGS)
        flag = {"secret": True} if secret else {}
        self.settings[f"{name}?"] = {"type": "string", **flag, "description": description} | keys
        return f"{{settings.{name}}}"


def _url_setting(what: str, url: str) -> dict[str, Any]:
    setting: dict[str, Any] = {"type": "uri", "description": f"Where {what} is."}
    if re.fullmatch(f"https?://{_HOST_AND_PATH}", url, re.ASCII):
        return setting | {"examples": [url]}
    if (url.startswith("/") and url != "/") or "." in url:
        lead = "It ends in" if url.startswith("/") else "The document gives"
        setting["description"] += f" {lead} {url}."
    return setting


def _identifier(text: str) -> str:
    return snake_case(text).lstrip("0123456789_")[:40]


def _is_usable(token_url: str) -> bool:
    """Whether it is complete, and is either relative or safe to send a secret to."""
    if re.fullmatch(f"https?://{_HOST_AND_PATH}", token_url, re.ASCII):
        return may_get_credentials(token_url)
    return re.fullmatch(r"(?!//)[\w./-]+", token_url, re.ASCII) is not None
