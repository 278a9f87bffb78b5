"""The `http` binding: an action that is one request to an API named under `upstreams`."""

from actionspec.contract import Action
from actionspec.contract.upstreams import FailWhen, Upstream
from actionspec.jsontext import dumps
from actionspec.models import MISSING

from ...markdown import code, codes
from ..protocol import ActionKey, Binding, TopLevelKey
from . import diff
from .added_fields import added_fields
from .language import HTTP_SCHEMA, UPSTREAMS_SCHEMA
from .request import read_http
from .upstreams import read_upstreams


def _describe(name: str, action: Action) -> str:
    http = action.http
    assert http is not None
    facts = [
        f"{code(http.request)} on the upstream {code(http.upstream)}",
        http.optional_body and "sends no body if nothing fills it",
        http.omit and f"omits {codes(http.omit)}",
        http.fail_when and _describe_failure(http.fail_when),
        http.fail_when is False and "takes every 2xx answer as a success",
    ]
    return "; ".join(fact for fact in facts if isinstance(fact, str))


def _describe_upstream(upstream: Upstream) -> str:
    files = upstream.tls and [path for _, path in upstream.tls if path]
    facts = [
        f"at {code(upstream.url)}" if upstream.url else f"runs {code(' '.join(upstream.command))}",
        upstream.env and f"is given the variables {codes(upstream.env)}",
        files and f"its TLS files are {codes(files)}",
        upstream.lenient and "what does not fit a result is named in `_notes`",
        upstream.select_fields and "reads take `_fields`",
        upstream.fail_when and _describe_failure(upstream.fail_when),
    ]
    return "; ".join(fact for fact in facts if isinstance(fact, str))


def _describe_failure(rule: FailWhen) -> str:
    value = "not empty" if rule.equals is MISSING else code(dumps(rule.equals))
    reason = f", with the reason {code(rule.reason)}" if rule.reason else ""
    return f"fails when {code(rule.field)} is {value}{reason}"


UPSTREAMS = TopLevelKey(
    "upstreams",
    UPSTREAMS_SCHEMA,
    read_upstreams,
    describe=_describe_upstream,
    changes=diff.upstream_changes,
    errors=["UpstreamFailed"],
)
HTTP = Binding(
    describe=_describe,
    key=ActionKey(HTTP_SCHEMA, read_http),
    sections=(UPSTREAMS,),
    added_fields=added_fields,
    has_default_timeout=True,
    diff_rules=diff.RULES,
    changes=diff.request_changes,
    destination=diff.destination,
    as_written=diff.as_written,
    routing_templates=diff.routing_templates,
)
