"""A description's security schemes, and the parameters that are really its credential."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from actionspec.contract.upstreams import FRAMING_HEADERS

from ...bindings.http.language import TOKEN
from ...sources.descriptions import Description
from .operations import Operation, OperationParameter

CERTIFICATE = "client certificate"
TOKEN_FROM = "token from "

_CREDENTIAL = re.compile("(x[-_])?((access|auth|api|oauth|private)[-_]?)?(token|key)")
_CREDENTIAL_TEXT = re.compile(
    r"\W*(an? |the |your )?(\w+ )?(authentication|auth|api|access|oauth)[ _-](token|key)",
    re.IGNORECASE,
)
_ABOUT_TOKENS = re.compile(
    "token|revoke|introspect|verif|confirm|reset|recover|invit|activat|subscri", re.IGNORECASE
)
"""Such an operation takes some other token, as its subject."""


def read_schemes(api: Description) -> dict[str, dict[str, Any]]:
    components = api.mapping(api.root.get("components"))
    stated = api.mapping(components.get("securitySchemes") or api.root.get("securityDefinitions"))
    return {name: api.mapping(keys) for name, keys in stated.items()}


def kind_of(scheme: dict[str, Any]) -> str | None:
    """How a scheme signs in: "basic", "client", "key", "token" or "tls". None if we cannot."""
    word = str(scheme.get("scheme")).lower()
    match scheme.get("type"):
        case "basic":
            return "basic"
        case "http":
            return "basic" if word == "basic" else None if word in ("digest", "none") else "token"
        case "apiKey" if _is_sendable(scheme):
            return "key"
        case "oauth2" | "openIdConnect":
            return "client" if token_url(scheme) else "token"
        case "mutualTLS":
            return "tls"
    return None


def token_url(scheme: dict[str, Any]) -> str:
    """The token endpoint of an OAuth scheme's client credentials flow, if it has one."""
    flow = scheme if scheme.get("flow") == "application" else scheme.get("flows")
    flow = flow.get("clientCredentials", flow) if isinstance(flow, dict) else None
    return str(flow.get("tokenUrl") or "") if isinstance(flow, dict) else ""


def auth_scheme(scheme: dict[str, Any]) -> str:
    """The word before a token in the `Authorization` header."""
    return str(scheme.get("scheme", "bearer")) if scheme.get("type") == "http" else "bearer"


def requirements(scheme: dict[str, Any]) -> set[str]:
    """What a request needs to satisfy a scheme, in words that are equal for equal needs."""
    match kind_of(scheme):
        case "key":
            return {carried_in(scheme["in"], str(scheme["name"]))}
        case "tls":
            return {CERTIFICATE}
        case "basic":
            return {authorization("basic")}
        case "client":
            return {authorization("bearer"), TOKEN_FROM + token_url(scheme)}
    return {authorization(auth_scheme(scheme))}


def carried_in(place: str, name: str) -> str:
    return f"{place} {name.lower() if place == 'header' else name}"


def authorization(word: str) -> str:
    return f"{carried_in('header', 'Authorization')}: {word.lower()}"


class CredentialParameters:
    """Tells which parameters hold the API's own credential, which a model must never supply."""

    def __init__(self, api: Description, operations: Collection[Operation]) -> None:
        self.api = api
        self._keys = {str(s.get("name")).lower() for s in read_schemes(api).values() if "name" in s}
        uses = Counter(n for o in operations for n in {p.name.lower() for p in self._candidates(o)})
        self._usual = {name for name, count in uses.items() if 2 * count > len(operations)}
        self._repeated = {name for name, count in uses.items() if count > 1}

    def of(self, operation: Operation) -> set[tuple[str, str]]:
        """Returns the place of each, and its name in lower case."""
        found = {("header", "authorization")}
        is_subject = _ABOUT_TOKENS.search(f"{operation.id} {operation.path}")
        for each in self._candidates(operation):
            name = each.name.lower()
            text = self.api.text(self.api.shape(each.schema).get("description"))
            is_usual = name in self._usual and not re.search("pag|cursor|next", text, re.IGNORECASE)
            if each.place == "body" and operation.body and operation.body.encoding == "json":
                # A key in JSON is more often one that the caller has for some other service.
                is_known = (
                    is_usual and name in self._repeated and bool(_CREDENTIAL_TEXT.match(text))
                )
            else:
                is_usual &= name != "key" and (each.required or name in self._repeated)
                is_known = is_usual or name in self._keys or bool(_CREDENTIAL_TEXT.match(text))
            if is_known and (not is_subject or "authentication" in text.lower()):
                found.add((each.place, name))
        return found

    def _candidates(self, operation: Operation) -> Iterator[OperationParameter]:
        """Yields the parameters and the body's fields that are named as a credential might be."""

        def is_named(name: str) -> bool:
            return name.lower() in self._keys or bool(_CREDENTIAL.fullmatch(name.lower()))

        yield from (p for p in operation.parameters if p.place != "path" and is_named(p.name))
        if body := operation.body:
            required = self.api.items(self.api.shape(body.schema).get("required"))
            for name, schema in self.api.fields(body.schema).items():
                if is_named(name):
                    yield OperationParameter("body", name, name in required, schema)


def _is_sendable(key: dict[str, Any]) -> bool:
    """Whether an API key has a place and a name that HTTP allows."""
    name = str(key.get("name") or "")
    if key.get("in") in ("header", "cookie"):
        return bool(re.fullmatch(TOKEN, name)) and name.lower() not in FRAMING_HEADERS
    return key.get("in") == "query" and bool(name)
