"""An action's request: prepared at its first call, and filled with each call's values."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from ...contract import Action, placeholders
from ...contract.placeholders import Lookup
from ...contract.upstreams import Upstream, is_credential
from ...errors import BuiltInError, Forbidden, InvalidInput
from ...models import MISSING
from ...schema.node import SchemaNode
from . import styles
from .bodies import BodyTemplate
from .exchange import Exchange, Headers, Outgoing, Pairs
from .parameters import BadValue, ParameterTemplate, check_claims, parameter_templates
from .paths import PathTemplate


class RequestTemplate:
    """The `http` of one action, ready to be filled."""

    def __init__(
        self,
        action: Action,
        upstream: Upstream,
        secret_settings: Collection[str],
        accept: str,
    ) -> None:
        http, input = action.http, SchemaNode(action.input)
        assert http is not None
        self._method = http.method
        self._path = PathTemplate(http.path_template, http.path, input.fields)
        self._query = parameter_templates(http.query, "form")
        self._headers = parameter_templates(http.headers, "simple")
        self._cookies = parameter_templates(http.cookies, "form")
        self._query_string = http.query_string
        self._body = None if http.body is None and http.form is None else BodyTemplate(http, input)
        named = [s for s in (*self._query, *self._headers, *self._cookies) if s.style != "json"]
        named += self._body.without_empty_lists(action.read_only) if self._body else []
        self._writes = not action.read_only
        required = {name for member in input.alternatives for name in member.required}
        self._not_empty = _not_empty(input, required, named, writes=self._writes)
        self._claims = placeholders.claims(
            http.model_dump(include={"query", "headers", "cookies", "form"})
        )
        self._query_names = [*http.query, *upstream.query]
        self._cookie_names = [*http.cookies, *upstream.cookies]
        self._defaults: Headers = {}
        if "accept" not in map(str.lower, upstream.headers):
            self._defaults["accept"] = "Accept", accept.encode()

        secrets = {
            *secret_settings,
            *(n for n, part in input.fields.items() if part.reaches_secret),
        }
        sent = placeholders.names(http.model_dump(exclude={"result", "errors", "fail_when"}))
        uses = Counter(name.removeprefix("+") for name in sent)
        self._secrets = secrets.intersection(uses)
        form = self._body.slots if self._body else None
        self._need_a_file = _need_a_file(input, required, form, uses)
        self._credential_headers = [s for s in self._headers if is_credential(s.name, "", ())]

    def fill(self, exchange: Exchange) -> Outgoing:
        """Raises InvalidInput for a value that its place cannot hold, and Forbidden for a claim."""
        try:
            return self._filled(exchange.values)
        except BadValue as problem:
            raise bad_value_error(problem, exchange) from None

    def _filled(self, lookup: Lookup) -> Outgoing:
        check_claims(self._claims, lookup)
        for name, problem in self._not_empty.items():
            if _has_empty_list(value := lookup(name)) or (self._writes and value == {}):
                raise BadValue(problem, [name])
        for name, file in self._need_a_file.items():
            if lookup(name) and file.fill(lookup) in (MISSING, None, []):
                raise BadValue("describes a file, and cannot be sent without it", [name])
        request = Outgoing(
            self._method,
            self._path.fill(lookup),
            _pairs(self._query, lookup, styles.in_url, self._query_names),
            dict(self._defaults),
            _pairs(self._cookies, lookup, styles.in_cookie, self._cookie_names),
        )
        if self._query_string:
            value = placeholders.fill(self._query_string, lookup)
            request.query_string = "" if value is MISSING else styles.in_url(styles.as_text(value))
        for slot in self._headers:
            value = slot.fill(lookup)
            if value not in (MISSING, None) and (value != [] or slot.style == "json"):
                try:
                    written = styles.header_value(slot.joined(value, str))
                except styles.Unsendable as problem:
                    raise BadValue(problem, slot.names) from None
                request.headers[slot.name.lower()] = slot.name, written
        if self._body is not None and (body := self._body.fill(lookup)) is not None:
            media_type, request.content = body
            if "content-type" not in request.headers or self._body.encoding == "multipart":
                request.headers["content-type"] = "Content-Type", media_type.encode()
        elif self._body is not None and self._body.is_optional:
            request.headers.pop("content-type", None)
        request.has_credentials = any(lookup(name) is not MISSING for name in self._secrets) or any(
            slot.name.lower() in request.headers for slot in self._credential_headers
        )
        return request


def _not_empty(
    input: SchemaNode, required: set[str], slots: list[ParameterTemplate], *, writes: bool
) -> dict[str, str]:
    """The inputs whose loss could widen a request, each with what to say if it is empty.

    An empty list has no form among named values, so `?ids=` could read or delete everything.
    A read may go without an optional one, and so may any call without one that is empty by default.
    """
    problem = "cannot be empty, since the request would go without it"
    return {
        name: problem if name in required else f"{problem}; if you mean that, leave the key out"
        for slot in slots
        for name in slot.names
        if name in input.fields and input.fields[name].schema.get("default") not in ([], {})
        if writes or name in required
    }


def _need_a_file(
    input: SchemaNode, required: set[str], form: list[ParameterTemplate] | None, uses: Counter[str]
) -> dict[str, ParameterTemplate]:
    """The optional inputs that only a file's part carries, as its name or its media type."""
    return {
        name: slot
        for slot in form or ()
        for name in slot.file_details
        if uses[name] == 1 and name in input.fields and "default" not in input.fields[name].schema
        if name not in required
    }


def _has_empty_list(value: Any) -> bool:
    return any(map(_has_empty_list, value.values())) if isinstance(value, dict) else value == []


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


def bad_value_error(problem: BadValue, exchange: Exchange) -> BuiltInError:
    """The error for a value that cannot be sent, which depends on who supplied it."""
    if fields := [name for name in problem.names if name in exchange.values.declared]:
        return InvalidInput([{"path": [name], "message": str(problem)} for name in fields])
    name = next(iter(problem.names), "")
    if name.startswith("caller."):
        return Forbidden(f"This caller cannot be sent to the upstream: `{name}` {problem}.")
    return exchange.failed(f"was not called, since `{name}` {problem}")
