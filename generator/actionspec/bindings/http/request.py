"""An action's request: prepared at its first call, and filled with each call's values."""

from collections.abc import Collection

from ...contract import placeholders
from ...contract.placeholders import Lookup
from ...contract.upstreams import Http, Upstream, is_credential
from ...errors import BuiltInError, Forbidden, InvalidInput
from ...models import MISSING
from ...schema.node import SchemaNode
from . import styles
from .bodies import BodyTemplate
from .exchange import Exchange, Headers, Outgoing, Pairs
from .parameters import BadValue, ParameterTemplate, parameter_templates
from .paths import PathTemplate


class RequestTemplate:
    """The `http` of one action, ready to be filled."""

    def __init__(
        self,
        http: Http,
        input: SchemaNode,
        upstream: Upstream,
        secret_settings: Collection[str],
        accept: str,
    ) -> None:
        self.upstream = http.upstream
        self._method = http.method
        self._path = PathTemplate(http.path_template, http.path, input.fields)
        self._query = parameter_templates(http.query, "form")
        self._headers = parameter_templates(http.headers, "simple")
        self._cookies = parameter_templates(http.cookies, "form")
        self._query_names = [*http.query, *upstream.query]
        self._cookie_names = [*http.cookies, *upstream.cookies]
        self._body = None if http.body is None and http.form is None else BodyTemplate(http)
        self._defaults: Headers = {}
        if "accept" not in map(str.lower, upstream.headers):
            self._defaults["accept"] = "Accept", accept.encode()

        secrets = {
            *secret_settings,
            *(n for n, part in input.fields.items() if part.reaches_secret),
        }
        sent = placeholders.names(http.model_dump(exclude={"result", "errors"}))
        self._secrets = secrets.intersection(name.removeprefix("+") for name in sent)
        self._credential_headers = [s for s in self._headers if is_credential(s.name, "", ())]

    def fill(self, exchange: Exchange) -> Outgoing:
        """Raises InvalidInput for a value that its place cannot hold, and Forbidden for a claim."""
        try:
            return self._filled(exchange.values)
        except BadValue as problem:
            raise blamed(problem, exchange) from None

    def _filled(self, lookup: Lookup) -> Outgoing:
        request = Outgoing(
            self._method,
            self._path.fill(lookup),
            _pairs(self._query, lookup, styles.in_url, self._query_names),
            dict(self._defaults),
            _pairs(self._cookies, lookup, styles.in_cookie, self._cookie_names),
        )
        for slot in self._headers:
            if (value := slot.fill(lookup)) is not MISSING and value is not None:
                try:
                    written = styles.header_value(slot.joined(value, str))
                except styles.Unsendable as problem:
                    raise BadValue(problem, slot.names) from None
                request.headers[slot.name.lower()] = slot.name, written
        if self._body is not None and (body := self._body.fill(lookup)) is not None:
            media_type, request.content = body
            if "content-type" not in request.headers or self._body.encoding == "multipart":
                request.headers["content-type"] = "Content-Type", media_type.encode()
        request.has_credentials = any(lookup(name) is not MISSING for name in self._secrets) or any(
            slot.name.lower() in request.headers for slot in self._credential_headers
        )
        return request


def _pairs(
    place: list[ParameterTemplate], lookup: Lookup, escape: styles.Escape, taken: Collection[str]
) -> Pairs:
    written: Pairs = []
    for slot in place:
        # A URL has no way to write null, which stands for "no value" there.
        if (value := slot.fill(lookup)) is not MISSING and value is not None:
            written += slot.pairs(value, escape, taken)
    if escape is styles.in_cookie:
        return [(name.replace("=", "%3D"), text) for name, text in written]
    return written


def blamed(problem: BadValue, exchange: Exchange) -> BuiltInError:
    """The error for a value that cannot be sent, which depends on who supplied it."""
    if fields := [name for name in problem.names if name in exchange.values.declared]:
        return InvalidInput([{"path": [name], "message": str(problem)} for name in fields])
    name = next(iter(problem.names), "")
    if name.startswith("caller."):
        return Forbidden(f"This caller cannot be sent to the upstream: `{name}` {problem}.")
    return exchange.failed(f"was not called, since `{name}` {problem}")
