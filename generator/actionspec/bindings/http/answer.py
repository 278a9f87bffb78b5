"""An upstream's answer as an action's success, or as the error that its status stands for."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

from ... import jsontext
from ...contract import Action, Contract, placeholders
from ...contract.upstreams import (
    FIELDS,
    NON_JSON_BODY,
    SPREAD,
    ErrorMapping,
    FailWhen,
    names_the_answer,
    names_the_body,
)
from ...errors import BuiltInError, Effect, Forbidden, RateLimited, Refusal
from ...logs import log
from ...models import MISSING
from ...schema.from_text import kinds_of
from ...schema.node import SchemaNode
from ...schema.numbers import ExactTrimmer
from ...schema.walk import is_empty_object
from ..results import MISFIT, DoesNotFit, RawResult, ResultShaper, describe_issues, names_paging
from .answer_values import AnswerValues, media_of
from .exchange import Exchange, Unreadable, UpstreamResponse

MAX_REASON = 500


class DeclaredFailure(Exception):
    """The upstream answered with a status that stands for the declared error `name`."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        super().__init__(name)
        self.name = name
        self.fields = fields
        """JSON that fits the error's schema."""


class AnswerReader:
    """What one action makes of an answer: its `failWhen`, `result`, `omit` and `errors`."""

    def __init__(self, action: Action, contract: Contract) -> None:
        assert action.http is not None
        self._http = http = action.http
        upstream, success = contract.upstreams[http.upstream], action.output
        self._lenient = upstream.lenient
        self._fail_when = upstream.fail_when if http.fail_when is None else http.fail_when
        self._takes_fields = action.takes_fields
        self._link_paths = list(_link_paths(http.result))
        self._takes_nothing = success is not None and is_empty_object(success)
        self._shaper = (
            None
            if success is None
            else ResultShaper(
                success, read_only=action.read_only, omit=http.omit, lenient=upstream.lenient
            )
        )
        self._error_fields = {
            m.error: SchemaNode(contract.errors[m.error].fields) for m in http.errors.values()
        }
        used = list(placeholders.names(http.result))
        self._body_names = list(filter(names_the_body, used))
        self._beside_body = {
            key: template
            for key, template in (http.result.items() if isinstance(http.result, dict) else ())
            if not any(map(names_the_body, placeholders.names(template)))
        }
        self.wants_redirect = "headers.location" in map(str.lower, used) and not self._body_names
        """Whether a redirect is the very result, so that it is not followed."""
        self.accept = "application/json"
        if NON_JSON_BODY in used:
            self.accept += ", */*;q=0.8"
        elif any(
            target is not None and (media_of(target) or kinds_of(target) == {"any"})
            for target in _whole_body_targets(
                http.result, None if self._shaper is None else self._shaper.success
            )
        ):
            self.accept = "*/*"

    def check(self, exchange: Exchange) -> None:
        """Raises InvalidInput for `_fields` that the result cannot have."""
        if self._shaper and (fields := self._fields(exchange)):
            self._shaper.check_fields(fields)

    def read(self, answer: UpstreamResponse, exchange: Exchange) -> Any:
        """The trimmed success. Raises DeclaredFailure or a built-in error for any other answer."""
        values = AnswerValues(answer)
        mapping = self._http.errors.get(str(answer.status))
        is_wanted = self.wants_redirect and answer.status < 400 and "location" in answer.headers
        if 200 <= answer.status < 300 or (is_wanted and mapping is None):
            try:
                if self._fail_when:
                    _check_flag(self._fail_when, answer, values, exchange)
                return self._result(values, exchange)
            except Unreadable as problem:
                raise exchange.failed(problem.what, problem.detail) from None
            except RecursionError:
                raise exchange.failed("sent an answer that is nested too deeply") from None
        if 400 <= answer.status < 500 and exchange.effect.possible:
            what = f"answered {_status(answer)} to a retry, after an attempt that failed"
            raise exchange.failed(what, _reason(answer, values, exchange))
        if mapping is not None and (declared := self._declared(mapping, values, exchange)):
            raise declared
        raise status_error(answer, exchange)

    def _fields(self, exchange: Exchange) -> Sequence[str]:
        return exchange.values.fields.get(FIELDS, ()) if self._takes_fields else ()

    def _result(self, values: AnswerValues, exchange: Exchange) -> Any:
        if (shaper := self._shaper) is None or self._takes_nothing:
            return None if shaper is None else {}
        try:
            result = self._shaped(shaper, values, exchange)
        except Unreadable as problem:
            rest = _filled(self._beside_body, shaper.success, _lookup(values, exchange))
            note = f"The action took effect. The upstream {problem.what}, which was left out."
            if (result := shaper.with_note(note, rest)) is None:
                if self._lenient and exchange.effect.possible:
                    exchange.effect = Effect.DONE
                raise
            log.warning("%s %s%s", note, problem.detail, exchange.destination)
        return shaper.with_masks_noted(result, exchange.secrets.credentials)

    def _shaped(self, shaper: ResultShaper, values: AnswerValues, exchange: Exchange) -> Any:
        success, names = shaper.success, self._body_names
        lookup = _lookup(values, exchange, json_is_optional=NON_JSON_BODY in names)
        result = _filled(self._http.result, success, lookup)
        if result is MISSING or result is None:
            result = None if success.accepts(None) else {}
        try:
            picks = self._lenient and names and all(name.startswith("body.") for name in names)
            if picks and values.json and all(lookup(name, None) is MISSING for name in names):
                raise DoesNotFit(f"It has none of {', '.join(names)}.")
            raw = RawResult(result, values.literals, self._beside_body)
            fields = self._fields(exchange)
            result = shaper.shape(
                raw, exchange.secrets.redact, fields and [*fields, *self._link_paths]
            )
        except DoesNotFit as problem:
            raise Unreadable(MISFIT, str(problem)) from None
        if not success.types and self._http.result == "{body}" and not media_of(success):
            return values.as_media(result)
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
            except Unreadable:
                return MISSING
            return _quoted(value, exchange) if names_the_answer(name) else value

        inputs = schema.fields.keys() & arguments.keys() - mapping.fields.keys()
        given = {name: arguments[name] for name in schema.fields if name in inputs}
        fields = given | _filled(mapping.fields, schema, quoted)
        fields = ExactTrimmer(values.literals).rewrite((schema,), fields)
        if schema.accepts(fields):
            return DeclaredFailure(mapping.error, fields)
        issues = describe_issues(schema, fields)
        log.warning("the upstream's answer does not fill the error %s: %s", mapping.error, issues)
        return None


def _check_flag(
    rule: FailWhen, answer: UpstreamResponse, values: AnswerValues, exchange: Exchange
) -> None:
    """Raises Refusal if `failWhen` finds that this answer is a failure."""
    lookup = _lookup(values, exchange, json_is_optional=True)
    if (flag := _filled(rule.field, None, lookup)) is MISSING:
        return
    if rule.equals is MISSING:
        has_failed = bool(flag)
    elif rule.field.startswith("{body"):
        has_failed = jsontext.canonical(flag) == jsontext.canonical(rule.equals)
    else:
        has_failed = flag == placeholders.as_text(rule.equals)
    if has_failed:
        template = rule.reason or (rule.field if rule.equals is MISSING else "")
        reason = _one_line(_filled(template, None, lookup), exchange)
        reason = reason or _reason(answer, values, exchange)
        raise Refusal(f"The upstream `{exchange.upstream}` refused the call{_because(reason)}")


def _lookup(
    values: AnswerValues, exchange: Exchange, *, json_is_optional: bool = False
) -> Callable[[str, SchemaNode | None], Any]:
    """With `json_is_optional`, a body that is not JSON has no parts, and is no failure."""

    def lookup(name: str, target: SchemaNode | None) -> Any:
        if not names_the_answer(name):
            return exchange.values(name)
        if json_is_optional and name.partition(".")[0] == "body" and not values.is_json:
            return MISSING
        return values.value(name, target)

    return lookup


def _filled(
    template: Any, target: SchemaNode | None, lookup: Callable[[str, SchemaNode | None], Any]
) -> Any:
    """A template's value, with each whole placeholder read as the type of its `target`."""
    if isinstance(template, dict):
        filled = {k: _filled(item, _field(target, k), lookup) for k, item in template.items()}
        named = {key: value for key, value in filled.items() if value is not MISSING}
        if (spread := named.pop(SPREAD, None)) is None:
            return named
        return spread | named if isinstance(spread, dict) else spread or named
    if isinstance(template, str) and (name := placeholders.sole_placeholder(template)) is not None:
        return lookup(name, target)
    return placeholders.fill(template, lambda name: lookup(name, None))


def _field(target: SchemaNode | None, key: str) -> SchemaNode | None:
    if key == SPREAD:
        return target
    leaves = [] if target is None else target.alternatives
    return next((field for leaf in leaves for field in leaf.of_key(key)), None)


def _whole_body_targets(template: Any, target: SchemaNode | None) -> Iterator[SchemaNode | None]:
    if template == "{body}":
        yield target
    elif isinstance(template, dict):
        for key, item in template.items():
            yield from _whole_body_targets(item, _field(target, key))


def _link_paths(template: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The path of each field that a `result` fills from `{links...}` or from a cursor."""
    if isinstance(template, dict):
        for key, item in template.items():
            yield from _link_paths(item, (*path, key))
    elif any(n.startswith("links.") or names_paging(n) for n in placeholders.names(template)):
        yield ".".join(path)


def _quoted(value: Any, exchange: Exchange) -> Any:
    """A part of an error's body that a caller may read: without secrets, and cut short."""
    if isinstance(value, dict):
        return {
            exchange.secrets.redact(key): _quoted(item, exchange) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_quoted(item, exchange) for item in value[:MAX_REASON]]
    if not isinstance(value, str):
        return value
    return jsontext.cut(exchange.secrets.redact(value), MAX_REASON)


def _reason(answer: UpstreamResponse, values: AnswerValues, exchange: Exchange) -> str:
    """What the upstream says went wrong, on one line. A page of HTML says nothing of use."""
    try:
        body = values.json
    except Unreadable:
        is_text = answer.media_type in ("", "text/plain") or answer.media_type.endswith("xml")
        body = MISSING
        with suppress(Unreadable):
            # One wrong byte should not cost a caller the whole reason.
            body = answer.text("replace") if is_text else MISSING
    if isinstance(body, dict) and isinstance(body.get("message"), str):
        has_details = any(item and isinstance(item, dict | list) for item in body.values())
        body = body if has_details or not body["message"] else body["message"]
    return _one_line(body, exchange)


def _one_line(value: Any, exchange: Exchange) -> str:
    text = "" if value is MISSING else _quoted(placeholders.as_text(value), exchange)
    return jsontext.visible(" ".join(text.split()))


def _status(answer: UpstreamResponse) -> str:
    return f"{answer.status} {httpx2.codes.get_reason_phrase(answer.status)}".strip()


def status_error(answer: UpstreamResponse, exchange: Exchange) -> BuiltInError:
    """The error for a status that is no success, and that the action does not list."""
    status, reason = _status(answer), _reason(answer, AnswerValues(answer), exchange)
    if 300 <= answer.status < 400:
        target = answer.headers.get("location", "nowhere").partition("?")[0]
        what = f"answered {status}, a redirect that is not followed"
        return exchange.failed(what, f"It leads to {target}")
    if answer.status == 401 and exchange.unset_credentials:
        unset = ", ".join(f"`{name}`" for name in exchange.unset_credentials)
        return exchange.failed(f"answered {status}, and the server's settings lack {unset}", reason)
    if answer.status == 401:
        return exchange.failed(f"answered {status} to this server's credentials", reason)
    wait = _seconds_to_wait(answer.headers.get("retry-after", ""))
    advice = "" if wait is None else f" It asks for a wait of {wait} seconds."
    if answer.status == 503:
        says = f" It says: {reason.rstrip('.')}." if reason else ""
        return exchange.failed(f"answered {status}", advice=advice + says)
    if not 400 <= answer.status < 500:
        return exchange.failed(f"answered {status}", reason)
    if answer.status == 429:
        says = f"{RateLimited.message} The upstream `{exchange.upstream}` says: {reason}"
        return RateLimited(wait or 1, says if reason else None)
    message = f"The upstream `{exchange.upstream}` answered {status}"
    if answer.status in (404, 405):
        # This is also all that a wrong base URL looks like.
        log.info("%s.%s", message, exchange.destination)
    message += _because(reason)
    message = f"{message.rstrip('.')}.{advice}" if advice else message
    return Forbidden(message) if answer.status == 403 else Refusal(message)


def _because(reason: str) -> str:
    return f": {reason}" if reason else "."


def _seconds_to_wait(retry_after: str) -> int | None:
    """`Retry-After` is a number of seconds or a date."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return math.ceil(float(retry_after))
    try:
        date = parsedate_tz(retry_after)
        return max(0, math.ceil(mktime_tz(date) - time.time())) if date else None
    except (ValueError, OverflowError):
        return None
