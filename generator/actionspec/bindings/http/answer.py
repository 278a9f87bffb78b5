"""An upstream's answer as an action's success, or as the error that its status stands for."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

from ... import jsontext
from ...contract import DeclaredError, placeholders
from ...contract.upstreams import ErrorMapping, Http, names_the_answer
from ...errors import BuiltInError, Forbidden, RateLimited, Refusal
from ...logs import log
from ...models import MISSING
from ...schema.explain import Reporter
from ...schema.from_text import kinds_of
from ...schema.node import SchemaNode
from ...schema.rewrite import trimmed
from ...schema.walk import Schema, is_closed
from .answer_values import AnswerValues, NotJson, media_of
from .exchange import Exchange, UpstreamResponse

MAX_REASON = 500


class DeclaredFailure(Exception):
    """The upstream answered with a status that stands for the declared error `name`."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        super().__init__(name)
        self.name = name
        self.fields = fields
        """JSON that fits the error's schema."""


class AnswerReader:
    """The `result` and `errors` of one action."""

    def __init__(
        self, http: Http, success: Schema | None, errors: Mapping[str, DeclaredError]
    ) -> None:
        self._http = http
        self._success = None if success is None else SchemaNode(success)
        self._error_fields = {
            m.error: SchemaNode(errors[m.error].fields) for m in http.errors.values()
        }
        self._takes_nothing = success is not None and _is_empty_object(success)
        used = [name.lower() for name in placeholders.names(http.result)]
        reads_body = any(name.partition(".")[0] == "body" for name in used)
        self.wants_redirect = "headers.location" in used and not reads_body
        """Whether a redirect is the very result, so that it is not followed."""
        takes_any_type = any(
            target is not None and (media_of(target) or kinds_of(target) == {"any"})
            for target in _whole_body_targets(http.result, self._success)
        )
        self.accept = "*/*" if takes_any_type else "application/json"

    def read(self, answer: UpstreamResponse, exchange: Exchange) -> Any:
        """The trimmed success. Raises DeclaredFailure or a built-in error for any other answer."""
        values = AnswerValues(answer, exchange.query_credentials)
        mapping = self._http.errors.get(str(answer.status))
        is_wanted = self.wants_redirect and answer.status < 400 and "location" in answer.headers
        if 200 <= answer.status < 300 or (is_wanted and mapping is None):
            return self._result(answer, values, exchange)
        if 400 <= answer.status < 500 and exchange.effect.possible:
            what = f"answered {_status(answer)} to a retry, after an attempt that failed"
            raise exchange.failed(what, _reason(answer, values, exchange))
        if mapping is not None and (declared := self._declared(mapping, values, exchange)):
            raise declared
        raise _built_in(answer, _reason(answer, values, exchange), exchange)

    def _result(self, answer: UpstreamResponse, values: AnswerValues, exchange: Exchange) -> Any:
        if self._success is None or self._takes_nothing:
            return None if self._success is None else {}
        try:
            result = _filled(self._http.result, self._success, _lookup(values, exchange))
        except NotJson:
            detail = f"Its media type is {answer.media_type or 'not stated'}."
            raise exchange.failed("sent an answer that is not JSON", detail) from None
        if result is MISSING or result is None:
            result = None if self._success.accepts(None) else {}
        result = trimmed(self._success, result)
        if not self._success.accepts(result):
            what = "sent an answer that does not fit this action's result"
            raise exchange.failed(what, _misfits(self._success, result))
        return result

    def _declared(
        self, mapping: ErrorMapping, values: AnswerValues, exchange: Exchange
    ) -> DeclaredFailure | None:
        """None if the answer lacks what the error needs, so that it counts as unlisted."""
        schema, arguments = self._error_fields[mapping.error], exchange.values.fields
        lookup = _lookup(values, exchange)

        def quoted(name: str, target: SchemaNode | None) -> Any:
            try:
                value = lookup(name, target)
            except NotJson:
                return MISSING
            return _quoted(value, exchange) if names_the_answer(name) else value

        inputs = schema.fields.keys() & arguments.keys() - mapping.fields.keys()
        given = {name: arguments[name] for name in schema.fields if name in inputs}
        fields = trimmed(schema, given | _filled(mapping.fields, schema, quoted))
        if schema.accepts(fields):
            return DeclaredFailure(mapping.error, fields)
        misfits = exchange.redact(_misfits(schema, fields))
        log.warning("the upstream's answer does not fill the error %s: %s", mapping.error, misfits)
        return None


def _lookup(values: AnswerValues, exchange: Exchange) -> Callable[[str, SchemaNode | None], Any]:
    def lookup(name: str, target: SchemaNode | None) -> Any:
        return values.value(name, target) if names_the_answer(name) else exchange.values(name)

    return lookup


def _filled(
    template: Any, target: SchemaNode | None, lookup: Callable[[str, SchemaNode | None], Any]
) -> Any:
    """A template's value, with each whole placeholder read as the type of its `target`."""
    if isinstance(template, dict):
        filled = {k: _filled(item, _field(target, k), lookup) for k, item in template.items()}
        return {key: value for key, value in filled.items() if value is not MISSING}
    if isinstance(template, str) and (name := placeholders.sole_placeholder(template)) is not None:
        return lookup(name, target)
    return placeholders.fill(template, lambda name: lookup(name, None))


def _field(target: SchemaNode | None, key: str) -> SchemaNode | None:
    leaves = [] if target is None else target.alternatives
    return next((field for leaf in leaves for field in leaf.of_key(key)), None)


def _whole_body_targets(template: Any, target: SchemaNode | None) -> Iterator[SchemaNode | None]:
    if template == "{body}":
        yield target
    elif isinstance(template, dict):
        for key, item in template.items():
            yield from _whole_body_targets(item, _field(target, key))


def _is_empty_object(schema: Schema) -> bool:
    return is_closed(schema) and not schema.get("properties")


def _misfits(schema: SchemaNode, value: Any) -> str:
    issues, _ = Reporter(schema).issues(value)
    return "; ".join(f"{jsontext.dumps(issue['path'])} {issue['message']}" for issue in issues[:5])


def _quoted(value: Any, exchange: Exchange) -> Any:
    """A part of an error's body that a caller may read: without secrets, and cut short."""
    if isinstance(value, dict):
        return {exchange.redact(key): _quoted(item, exchange) for key, item in value.items()}
    if isinstance(value, list):
        return [_quoted(item, exchange) for item in value[:MAX_REASON]]
    if not isinstance(value, str):
        return value
    text = exchange.redact(value)
    return text if len(text) <= MAX_REASON else text[: MAX_REASON - 1] + "…"


def _reason(answer: UpstreamResponse, values: AnswerValues, exchange: Exchange) -> str:
    """What the upstream says went wrong, on one line. A page of HTML says nothing of use."""
    try:
        body = values.json
    except NotJson:
        is_text = answer.media_type in ("", "text/plain") or answer.media_type.endswith("xml")
        body = values.text if is_text else MISSING
    if isinstance(body, dict) and isinstance(body.get("message"), str):
        has_details = any(item and isinstance(item, dict | list) for item in body.values())
        body = body if has_details or not body["message"] else body["message"]
    text = "" if body is MISSING else _quoted(placeholders.as_text(body), exchange)
    return jsontext.visible(" ".join(text.split()))


def _status(answer: UpstreamResponse) -> str:
    return f"{answer.status} {httpx2.codes.get_reason_phrase(answer.status)}".strip()


def _built_in(answer: UpstreamResponse, reason: str, exchange: Exchange) -> BuiltInError:
    status = _status(answer)
    if 300 <= answer.status < 400:
        target = answer.headers.get("location", "nowhere").partition("?")[0]
        what = f"answered {status}, a redirect that is not followed"
        return exchange.failed(what, f"It leads to {target}")
    if answer.status == 401 and exchange.unset_credentials:
        unset = ", ".join(f"`{name}`" for name in exchange.unset_credentials)
        return exchange.failed(f"answered {status}, and the server's settings lack {unset}", reason)
    if answer.status == 401:
        return exchange.failed(f"answered {status} to this server's credentials", reason)
    if not 400 <= answer.status < 500:
        return exchange.failed(f"answered {status}", reason)
    if answer.status == 429:
        return RateLimited(_seconds_to_wait(answer.headers.get("retry-after", "")))
    message = f"The upstream `{exchange.upstream}` answered {status}"
    if answer.status in (404, 405):
        # This is also all that a wrong base URL looks like.
        log.info("%s.%s", message, exchange.destination)
    message += f": {reason}" if reason else "."
    return Forbidden(message) if answer.status == 403 else Refusal(message)


def _seconds_to_wait(retry_after: str) -> float:
    """`Retry-After` is a number of seconds or a date."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        date = parsedate_tz(retry_after)
        return mktime_tz(date) - time.time() if date else 1
    except (ValueError, OverflowError):
        return 1
