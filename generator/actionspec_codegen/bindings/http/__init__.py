"""The `http` binding: an action that is one request to an API named under `upstreams`."""

from actionspec.contract import Action

from ... import markdown
from ..protocol import ActionKey, Binding, TopLevelKey
from . import diff
from .language import HTTP_SCHEMA, UPSTREAMS_SCHEMA
from .request import read_http
from .upstreams import read_upstreams


def _describe(name: str, action: Action) -> str:
    assert action.http is not None
    request, upstream = map(markdown.code, (action.http.request, action.http.upstream))
    return f"{request} on the upstream {upstream}"


UPSTREAMS = TopLevelKey(
    "upstreams",
    UPSTREAMS_SCHEMA,
    read_upstreams,
    describe=lambda upstream: f"at {markdown.code(upstream.url)}",
    changes=diff.upstream_changes,
    errors=["UpstreamFailed"],
)
HTTP = Binding(
    describe=_describe,
    key=ActionKey(HTTP_SCHEMA, read_http),
    sections=(UPSTREAMS,),
    has_default_timeout=True,
    diff_rules=diff.RULES,
    changes=diff.request_changes,
    destination=diff.destination,
    as_written=diff.as_written,
    steering=diff.steering,
)
