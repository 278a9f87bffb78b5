"""An action's `mcp`: the tool that it calls, and with what arguments."""

from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import Mcp, Upstream, needs_caller
from actionspec.schema.from_text import kinds_of
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import MEDIA, Schema

from ...diagnostics import Place
from ...reading.editor import closed, flag, text
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Seq
from .. import checks
from ..http.answer import read_omit
from ..http.language import HTTP
from ..http.templates import TemplateReader

_KEYS: dict[str, Schema] = {
    "upstream": HTTP["upstream"],
    "tool": text("The upstream's name for the tool. By default, the action's name."),
    "arguments": {
        "type": ["object", "array", "string"],
        "description": "A map of values, a list of input fields, or one placeholder for an "
        "object. By default, the whole input.",
    },
    "omit": HTTP["omit"],
    "requireReadOnlyHint": flag("Run a `readOnly` action only while its tool says that it reads."),
}
MCP_SCHEMA = closed(_KEYS) | {
    "description": "The tool of another MCP server that the action calls. It has no handler."
}

_EXAMPLE = "{files: {command: [node, server.js]}}"
_HINTS = {
    "name": "did you mean `tool`?",
    "server": "did you mean `upstream`?",
    **dict.fromkeys(("args", "input", "params"), "did you mean `arguments`?"),
    **dict.fromkeys(("command", "env", "url"), "that is a key of the upstream"),
    "timeout": "`timeout` is a key of the action",
}


def read_mcp(node: Node, scope: Scope) -> Mcp | None:
    """The call, or None once its problems are reported."""
    reader, known = scope.reader, len(scope.reader.problems)
    if not isinstance(node, Map):
        reader.expected(node, "a mapping, such as `{tool: read_file}` or `{}`")
        return None
    keys = reader.section(node, _KEYS, "`mcp`", _HINTS)
    if name := checks.entry_name(keys, "upstream", node.place, scope, _EXAMPLE):
        _check_upstream(name, scope.sections["upstreams"][name], node.place, scope)
    tool = keys.read("tool", reader.trimmed) or scope.name
    arguments = keys.read("arguments", lambda given: _arguments(given, scope))
    omit = read_omit(keys, scope)["omit"]
    if omit and (kind := (scope.values.get("output") or {}).get(MEDIA)):
        message, fix = f"`{kind}` has no paths to omit", "use `success: any`, or declare its fields"
        reader.report(keys["omit"].place, "wrong-value", message, fix)
    needs_hint = bool(keys.read("requireReadOnlyHint", reader.flag))
    if name is None or len(reader.problems) > known:
        return None
    return Mcp(
        upstream=name, tool=tool, arguments=arguments, omit=omit, require_read_only_hint=needs_hint
    )


def _arguments(node: Node, scope: Scope) -> Any:
    templates, known = TemplateReader(scope), len(scope.reader.problems)
    arguments = templates.own_names(node) if isinstance(node, Seq) else templates.json(node)
    if len(scope.reader.problems) > known:
        return None
    if isinstance(arguments, dict) or _is_object_field(arguments, scope):
        where, whole = "`arguments`", '`arguments: "{field}"`'
        checks.check_input_is_used(templates.used, node.place, scope, "the call", where, whole)
    else:
        scope.reader.expected(node, "a map, a list of input fields, or a field that is an object")
    return arguments


def _is_object_field(template: Any, scope: Scope) -> bool:
    name = placeholders.sole_placeholder(template) if isinstance(template, str) else None
    field = SchemaNode(scope.shape or {}).fields.get(name or "")
    return field is not None and kinds_of(field) - {"null"} == {"object"}


def _check_upstream(name: str, upstream: Upstream, place: Place, scope: Scope) -> None:
    if not upstream.command and needs_caller(upstream):
        message = f"all callers share one session with `{name}`, so it cannot depend on the caller"
        fix = "remove `tokenExchange` and each `caller` placeholder from the upstream; "
        fix += "`arguments` may hold the caller"
        scope.reader.report(place, "shared-session", message, fix)
    for_apis = {
        "lenient": upstream.lenient,
        "selectFields": upstream.select_fields,
        "failWhen": upstream.fail_when,
    }
    for key in filter(for_apis.get, for_apis):
        message = f"the upstream `{name}` has `{key}`, which applies only to `http` actions"
        scope.reader.report(place, "wrong-value", message, "remove it from the upstream")
