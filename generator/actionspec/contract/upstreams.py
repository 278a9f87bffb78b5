"""The part of a contract that says which request or tool call an action makes, and where to.

Every text here that is a value, and not a key, may hold placeholders.
"""

import re
from collections.abc import Collection
from typing import Any, ClassVar, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import Field

from ..models import MISSING
from ..spelling import names_a_credential
from . import placeholders
from .frozen import BindingSpec, Frozen

DEFAULT_TIMEOUT = 30
"""The seconds that an upstream has to answer an action that states no `timeout`."""

FRAMING_HEADERS = frozenset(
    {"host", "content-length", "transfer-encoding", "connection", "te", "trailer", "upgrade"}
    | {"expect", "accept-encoding"}
)
"""Headers that say where a request goes or where it ends. Only the runtime sets them."""

FIELDS = "_fields"
"""The input that `selectFields` adds."""
NOTES = "_notes"
"""The field of a result that `lenient` adds."""
ADDED = "x-added"
"""Marks the schema of that `_notes`, which tells it from a field that the spec declares."""

SPREAD = "..."
"""The key of a `result` whose value, an object, gives all the fields that are not named."""
NON_JSON_BODY = "nonJsonBody"
"""The placeholder for the body of an answer that is not JSON."""

Style: TypeAlias = Literal[
    "form",
    "simple",
    "label",
    "matrix",
    "spaceDelimited",
    "pipeDelimited",
    "tabDelimited",
    "deepObject",
    "json",
    "file",
]
Encoding: TypeAlias = Literal["json", "form", "multipart", "text", "binary"]

ENCODINGS: dict[Encoding, str] = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "multipart": "multipart/form-data",
    "text": "text/plain; charset=utf-8",
    "binary": "application/octet-stream",
}
"""The media type that each short name of an encoding stands for."""

_VERBS = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}


class Parameter(Frozen):
    """A value of a request, with the OpenAPI style in which it is written."""

    value: Any
    style: Style | None = None
    """None stands for the default of its place: `simple` in a path or header, else `form`."""
    explode: bool | None = None
    filename: str | None = None
    content_type: str | None = None


Parameters: TypeAlias = dict[str, str | Parameter]
"""Values by the upstream's names for them. Bare text has the default style."""


class Basic(Frozen):
    """HTTP Basic authentication."""

    username: str
    password: str


class ClientCredentials(Frozen):
    """The OAuth grant by which the server gets one token of its own, for every caller."""

    token_url: str
    client_id: str
    client_secret: str
    scopes: tuple[str, ...] = ()
    audience: str | None = None


class TokenExchange(ClientCredentials):
    """The OAuth grant (RFC 8693) that trades each caller's token for one that an upstream takes."""

    resource: str | None = None


class Auth(Frozen):
    """How the server signs in to an upstream. Exactly one field is set."""

    basic: Basic | None = None
    client_credentials: ClientCredentials | None = None
    token_exchange: TokenExchange | None = None


class Tls(Frozen):
    """The paths of the PEM files with which an upstream is reached."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None


class FailWhen(Frozen):
    """What shows that an answer with a 2xx status is a failure."""

    field: str
    """One placeholder for a part of the answer."""
    equals: Any = Field(
        default_factory=lambda: MISSING, alias="is", exclude_if=lambda value: value is MISSING
    )
    """If MISSING, any value but an empty one is a failure."""
    reason: str | None = None


class Upstream(Frozen):
    """An HTTP API or an MCP server that actions call, with what every request to it carries."""

    url: str = ""
    command: tuple[str, ...] = ()
    """In place of `url`: the program and arguments of an MCP server on stdio."""
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    query: dict[str, str] = {}
    cookies: dict[str, str] = {}
    auth: Auth | None = None
    insecure: bool = False
    tls: Tls | None = None
    lenient: bool = False
    select_fields: bool = False
    fail_when: FailWhen | None = None


class ErrorMapping(Frozen):
    """The declared error that an upstream's status stands for."""

    error: str
    fields: dict[str, Any] = {}
    """Templates for the fields that do not come from the input of the same name."""


class Http(BindingSpec):
    """The request that an action makes in place of running a handler."""

    upstream: str
    request: str
    """A method, a space and a path."""
    path: Parameters = {}
    query: Parameters = {}
    query_string: str | None = None
    """One placeholder for the whole query, in place of named parameters."""
    headers: Parameters = {}
    cookies: Parameters = {}
    form: Parameters | None = None
    """The fields of a form or multipart body, where the spec lists them."""
    body: Any = None
    """The template of any other body. None if the request has none."""
    encoding: str = "json"
    body_style: Style | None = None
    optional_body: bool | None = None
    """None stands for the default, which is true only for DELETE."""
    result: Any = "{body}"
    omit: tuple[str, ...] = ()
    fail_when: FailWhen | Literal[False] | None = None
    """In place of the upstream's."""
    errors: dict[str, ErrorMapping] = {}
    """By status."""

    @property
    def method(self) -> str:
        return self.request.partition(" ")[0]

    @property
    def path_template(self) -> str:
        return self.request.partition(" ")[2]

    @property
    def search_text(self) -> str:
        return f"{_VERBS.get(self.method, '')} {self.path_template}"


class Mcp(BindingSpec):
    """The tool of another MCP server that an action calls in place of running a handler."""

    wraps_text: ClassVar[bool] = True

    upstream: str
    tool: str
    arguments: Any = None
    """A template. None stands for the whole input."""
    omit: tuple[str, ...] = ()
    require_read_only_hint: bool = False


def encoding_of(media_type: str) -> Encoding:
    """How a body of this media type, or of this short name for one, is written."""
    essence = media_type.partition(";")[0].strip().lower()
    for name, standard in ENCODINGS.items():
        if essence in (name, standard):
            return name
    if essence.endswith(("ndjson", "xml", "yaml")):
        return "text"
    if essence.endswith("json"):
        return "json"
    if essence.startswith("multipart/"):
        return "multipart"
    return "text" if essence.startswith("text/") else "binary"


def names_the_answer(placeholder: str) -> bool:
    """Whether a placeholder in `result` or `errors` stands for a part of the upstream's answer."""
    return names_the_body(placeholder) or placeholder.startswith(("headers.", "links."))


def names_the_body(placeholder: str) -> bool:
    return placeholder in ("body", NON_JSON_BODY) or placeholder.startswith("body.")


def is_credential(name: str, template: Any, secrets: Collection[str]) -> bool:
    """Whether a header or parameter is named like a credential, or has a secret placeholder."""
    named = name.lower() in ("authorization", "cookie") or names_a_credential(name)
    return named or any(used in secrets for used in placeholders.names(template))


def needs_caller(upstream: Upstream) -> bool:
    """Whether its requests cannot be made for a public action."""
    exchanges = upstream.auth is not None and upstream.auth.token_exchange is not None
    used = placeholders.names(upstream.model_dump())
    return exchanges or any(name.startswith("caller.") for name in used)


def split_at_caller(url: str) -> tuple[str, str]:
    """An upstream's URL as the part that is the same for every caller, and the path after it."""
    varying = re.search(r"/[^/]*\{caller\.", url)
    if varying is None:
        return ("", url) if "{caller." in url else (url, "")
    return url[: varying.start()], url[varying.start() :]


def base_url_problem(url: str) -> str | None:
    """Why requests cannot be sent below this URL, as the end of a sentence about it."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return "has a host or port that is not valid"
    if not is_web or not url.isprintable() or " " in url:
        return "is not an http or https URL"
    if parts.username is not None:
        return "holds a user name or password, which belong in the upstream's `auth`"
    if "?" in url or "#" in url:
        return "has a query or fragment; parameters belong in the upstream's `query`"
    return None
