"""An action's `http`: the request that it makes, which must carry its whole input."""

import re
from typing import Any, Literal

from actionspec.contract import placeholders
from actionspec.contract.upstreams import FailWhen, Http, Parameters, Upstream, needs_caller

from ...diagnostics import Place
from ...reading.placeholders import placeholders_in
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar
from ...reading.yaml.read import FLAGS, Section
from .. import checks
from . import language
from .answer import read_errors, read_fail_when, read_omit, read_result
from .body import read_body
from .parameters import read_parameters
from .templates import TemplateReader

_EXAMPLE = '{api: {url: "{settings.base_url}"}}'
_HINTS = {
    **dict.fromkeys(("method", "url"), "write both in one line, as in `request: GET /issues`"),
    **dict.fromkeys(("params", "parameters"), "did you mean `query`?"),
    **dict.fromkeys(("json", "data", "form"), "write `body`, and `encoding` unless it is JSON"),
    **dict.fromkeys(("lenient", "selectFields", "tls"), "that is a key of the upstream"),
    "overflow": "`overflow` is a key of the action",
    "response": "did you mean `result`?",
    "timeout": "`timeout` is a key of the action",
}


def read_http(node: Node, scope: Scope) -> Http | None:
    """The request, or None once its problems are reported."""
    reader, templates = scope.reader, TemplateReader(scope)
    known = len(reader.problems)
    keys = reader.section(node, language.HTTP, "`http`", _HINTS)
    if not isinstance(node, Map):
        return None
    if keys.lacks("request"):
        fix = "add one, as in `request: GET /issues/{id}`"
        reader.report(node.place, "missing-key", "`http` has no `request`", fix)
    understood = len(reader.problems) == known

    name = checks.entry_name(keys, "upstream", node.place, scope, _EXAMPLE)
    upstream = scope.sections["upstreams"].get(name or "")
    values: dict[str, Any] = {
        kind: read_parameters(keys[kind], kind, templates, upstream)
        for kind in ("path", "query", "headers", "cookies")
        if kind in keys and not (kind == "query" and _is_one_placeholder(keys[kind]))
    }
    if "query" in keys and "query" not in values:
        values["query_string"] = templates.text(keys["query"])
    if "request" in keys:
        values["request"] = _request_line(keys, values.get("path", {}), templates)
    values |= read_body(keys, templates)
    values |= read_result(keys, scope)
    values |= read_omit(keys, scope)
    values |= read_errors(keys, scope)
    values["fail_when"] = keys.read("failWhen", lambda node: _fail_when(node, scope))
    if understood:
        where, whole = "`request`, `query`, `headers` or `body`", '`body: "{field}"`'
        checks.check_input_is_used(templates.used, node.place, scope, "the request", where, whole)
    if name and upstream and upstream.command:
        message = f"the upstream `{name}` is a command, which takes no HTTP request"
        reader.report(node.place, "wrong-value", message, "use `mcp`, or another upstream")
    elif name and upstream:
        _check_caller_is_known(name, upstream, node.place, scope)
    return Http(upstream=name, **values) if name and len(reader.problems) == known else None


def _is_one_placeholder(node: Node) -> bool:
    return isinstance(node, Scalar) and placeholders.sole_placeholder(node.text) is not None


def _fail_when(node: Node, scope: Scope) -> FailWhen | Literal[False] | None:
    is_off = isinstance(node, Scalar) and FLAGS.get(node.text.lower()) is False
    return False if is_off else read_fail_when(node, scope)


def _request_line(keys: Section, styled: Parameters, templates: TemplateReader) -> str:
    reader, node = templates.reader, keys["request"]
    if (line := reader.trimmed(node)) is None or not isinstance(node, Scalar):
        return ""
    method, _, path = line.partition(" ")
    method, path = method.upper() if method.upper() in language.METHODS else method, path.strip()
    if problem := _request_problem(method, path):
        reader.report(node.place, "bad-request", *problem)
    fields = templates.fields or {}
    names = []
    for written, place in placeholders_in(node):
        names.append(name := written if written in fields else written.removeprefix("+"))
        if name not in styled:
            templates.placeholder(name, place)
    for name in [name for name in styled if name not in names]:
        message, fix = f"the path has no `{{{name}}}`", "add it to `request`, or remove it here"
        reader.report(keys["path"].place, "unknown-placeholder", message, fix)
    return f"{method} {path}"


def _request_problem(method: str, path: str) -> tuple[str, str] | None:
    """What is wrong with a request line, and how to fix it."""
    literal = placeholders.PLACEHOLDER.sub("x", path)
    if not _is_method(method):
        return "a request starts with an HTTP method", "write it as in `GET /issues/{id}`"
    if "://" in literal.partition("?")[0] and not literal.startswith("/"):
        return "a request has a path, and no host", "put the host in the upstream's `url`"
    if not literal.startswith("/"):
        return "a request's path starts with `/`", "write it as in `GET /issues/{id}`"
    if "?" in literal:
        return "a request's path has no query", "put its parameters under `query`"
    if "#" in literal:
        return "a fragment is never sent", "remove it, or write `%23` for a `#`"
    if "{" in literal or "}" in literal:
        return "this brace has no partner", "close the placeholder, or double the brace"
    if re.search(r"/(\.|%2e){1,2}(/|$)", literal, re.IGNORECASE):
        return "a path cannot have a `.` or `..` segment", "shorten the upstream's `url` instead"
    return None


def _is_method(word: str) -> bool:
    """Any word in capitals, such as WebDAV's COPY, but a standard method with letters swapped."""
    if word in language.METHODS:
        return True
    is_typo = any(sorted(word) == sorted(method) for method in language.METHODS)
    return bool(re.fullmatch("[A-Z][A-Z0-9_-]*", word)) and word != "CONNECT" and not is_typo


def _check_caller_is_known(name: str, upstream: Upstream, place: Place, scope: Scope) -> None:
    if scope.values.get("task") and upstream.auth and upstream.auth.token_exchange:
        message = f"the upstream `{name}` exchanges the caller's token, which a task does not keep"
        scope.reader.report(place, "task-token", message, "remove `task`, or use another `auth`")
    if scope.public and needs_caller(upstream):
        message = f"the upstream `{name}` needs the caller, and a public action has none"
        fix = "write `caller: authenticated`, or call another upstream"
        scope.reader.report(place, "public-caller", message, fix)
