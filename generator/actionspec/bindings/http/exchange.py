"""One call to an upstream: its request, its response, and the error for a failure."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from email.message import Message
from typing import TypeAlias

import httpx2

from ... import jsontext
from ...contract import Action
from ...contract.placeholders import Values
from ...contract.upstreams import DEFAULT_TIMEOUT
from ...errors import Effect, UpstreamFailed
from ...logs import log
from ...redaction import Secrets

Pairs: TypeAlias = list[tuple[str, str]]
"""Names with their values, in order, both already percent-encoded."""
Headers: TypeAlias = dict[str, tuple[str, bytes]]
"""Each header's name as it is written, and its value, by its name in lower case."""

_DECODED = frozenset({"gzip", "deflate", "identity", ""})


class Unreadable(Exception):
    """An answer's body is not what its action needs. The fields are those of `Exchange.failed`."""

    def __init__(self, what: str, detail: str) -> None:
        super().__init__(what)
        self.what, self.detail = what, detail


@dataclass(slots=True, repr=False)
class Outgoing:
    """A request without what its upstream adds to every request: a base URL and credentials."""

    method: str
    path: str
    query: Pairs = field(default_factory=list)
    headers: Headers = field(default_factory=dict)
    cookies: Pairs = field(default_factory=list)
    content: bytes | None = None
    has_credentials: bool = False
    query_string: str = ""
    """Percent-encoded text that leads the query, and is no name with a value."""


@dataclass(slots=True, repr=False)
class UpstreamResponse:
    """An upstream's whole answer, decompressed."""

    status: int
    headers: httpx2.Headers
    content: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def body(self) -> bytes:
        """The content. Raises Unreadable if it is still in an encoding that was not asked for."""
        encodings = self.headers.get_list("content-encoding", split_commas=True)
        if self.content and not _DECODED.issuperset(map(str.lower, encodings)):
            detail = f"It is {', '.join(encodings)}."
            raise Unreadable("sent an answer in an unknown Content-Encoding", detail)
        return self.content

    def text(self, errors: str = "strict") -> str:
        """The body in its stated charset, or else in UTF-8. Raises Unreadable."""
        header = Message()
        header["content-type"] = self.headers.get("content-type", "")
        charset = header.get_content_charset() or "utf-8"
        try:
            return self.body.decode(charset, errors).removeprefix("\ufeff")
        except (ValueError, LookupError):
            raise Unreadable(
                "sent bytes that are not text in its charset", f"That is {charset}."
            ) from None


class Exchange:
    """The state of one call to an upstream, through its retries and redirects."""

    def __init__(
        self,
        upstream: str,
        action: Action,
        values: Values,
        token: str | None,
        secrets: Secrets,
        owner: Hashable,
    ) -> None:
        self.upstream = upstream
        self.action = action
        self.values = values
        self.token = token
        self.seconds = action.timeout or DEFAULT_TIMEOUT
        self.repeatable = action.read_only or bool(action.idempotent)
        self.follows_redirects = action.read_only
        self.effect = Effect.NOT_STARTED if action.read_only else Effect.NONE
        """UNKNOWN once a write has left, until an answer shows that it was turned down."""
        self.base_url = ""
        """The part of the upstream's URL that all callers share, for the log."""
        self.unset_credentials: Sequence[str] = ()
        """The settings for lack of which the upstream's own credentials are not sent."""
        self.owner = owner
        self.secrets = secrets
        if token:
            secrets.add([token])

    @property
    def destination(self) -> str:
        """Sentences for the log that say where the request goes, without any of its values."""
        request = f" Request: {self.action.http.request}." if self.action.http else ""
        return request + (self.base_url and f" Base URL: {self.base_url}")

    def failed(self, what: str, detail: str = "", *, advice: str = "") -> UpstreamFailed:
        """Log a failure and return its error. `what` follows the upstream's name in both.

        The caller never reads `detail`, which is for the operator, and does read `advice`.
        """
        sentence = f"The upstream `{self.upstream}` {what}.{advice}"
        detail = detail and " " + jsontext.visible(
            " ".join(self.secrets.redact(detail).split())[:2000]
        )
        log.warning("UpstreamFailed: %s%s%s", sentence, detail, self.destination)
        if self.effect is Effect.DONE:
            return UpstreamFailed(f"{sentence} The action took effect, so do not repeat it.")
        return UpstreamFailed(self.effect.explain(sentence))
