"""Readers of the keys that say how an action is offered: as a tool, resource, prompt or task."""

import re
from collections.abc import Iterator

from actionspec.schema.walk import MEDIA

from ...reading.scope import Scope
from ...reading.secrets import is_secret_field
from ...reading.yaml.nodes import Node, Scalar
from ...reading.yaml.read import FLAGS
from ..expression import REPORTED

ENDS = ("head", "tail")

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+")


def deprecated(node: Node, scope: Scope) -> bool | str | None:
    if isinstance(node, Scalar) and node.text.lower() in FLAGS:
        return scope.reader.flag(node)
    return scope.reader.prose(node)


def overflow(node: Node, scope: Scope) -> str | None:
    reader, success = scope.reader, scope.values.get("output", {})
    if success.get(MEDIA) != "text" and REPORTED not in success:
        fix = "write `success: text`, or remove `overflow`"
        reader.report(node.place, "key-conflict", "only a `text` success can be cut", fix)
    elif scope.keys.lacks("maxResultBytes") and scope.server_keys.lacks("maxResultBytes"):
        fix = "add `maxResultBytes` to the action or the server"
        reader.report(node.place, "idle-key", "no limit says where to cut the text", fix)
    return reader.choice(node, ENDS)


def resource(node: Node, scope: Scope) -> str | None:
    reader = scope.reader
    if isinstance(node, Scalar) and not _SCHEME.fullmatch(node.text.strip()):
        reader.expected(node, 'a URI with a scheme and no spaces, such as "tracker://issues/{id}"')
        return None
    if (uri := reader.trimmed(node)) is None:
        return None
    _check_only_reads(node, scope, "resource")
    if "output" not in scope.values and "success" not in scope.keys.mistyped:
        message = "a resource needs something to give"
        reader.report(node.place, "missing-key", message, "add `success`")
    for code, message, fix in _uri_problems(uri, scope):
        reader.report(node.place, code, message, fix)
    return uri


def _uri_problems(uri: str, scope: Scope) -> Iterator[tuple[str, str, str]]:
    # The SDK is slow to import, and it is the SDK that will match URIs against this template.
    from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

    try:
        variables = UriTemplate.parse(uri).variable_names
    except InvalidUriTemplate as error:
        yield "bad-uri", str(error), "write variables as `{id}`, `{+path}` or `{?page,size}`"
        return
    if scope.shape is None or (fields := scope.fields) is None:
        return
    for name in variables:
        if name not in fields:
            fix = scope.reader.suggest(name, fields, "add it to the input")
            yield "unknown-field", f"the input has no field `{name}`", fix
        elif is_secret_field(name, scope.shape) or fields[name].get("format") == "password":
            message = f"`{name}` is secret, and a URI is shown and logged"
            yield "secret-shown", message, "offer this action as a tool only"
    for name in scope.shape.get("required", ()):
        if name not in variables:
            fix = f"add `{{{name}}}` to the URI, or make the field optional"
            yield "bad-uri", f"this URI gives no value for the required field `{name}`", fix


def prompt(node: Node, scope: Scope) -> bool | None:
    if offered := scope.reader.flag(node):
        _check_only_reads(node, scope, "prompt")
        success = scope.values.get("output", {})
        if success.get(MEDIA) != "text" and REPORTED not in success:
            message = "a prompt's success is its text"
            scope.reader.report(node.place, "wrong-value", message, "write `success: text`")
    return offered


def _check_only_reads(node: Node, scope: Scope, what: str) -> None:
    """Hosts fetch resources and prompts without asking, and have no way to show a question."""
    if scope.values.get("readOnly") is False:
        message = f"only a read-only action can be a {what}"
        scope.reader.report(node.place, "key-conflict", message, f"remove `{what}`")
    elif scope.values["approval"] != "never":
        message = f"a {what} cannot ask for approval"
        scope.reader.report(node.place, "key-conflict", message, f"remove `approval` or `{what}`")


def tool(node: Node, scope: Scope) -> bool | None:
    offered = scope.reader.flag(node)
    if offered is False and scope.keys.lacks("resource") and not scope.values.get("prompt"):
        message = "this action would be offered as nothing: no tool, resource or prompt"
        scope.reader.report(node.place, "key-conflict", message, "add `resource` or `prompt`")
    return offered


def task(node: Node, scope: Scope) -> bool | str | None:
    reader, values = scope.reader, scope.values
    if isinstance(node, Scalar) and node.text.lower() in FLAGS:
        runs: bool | str | None = reader.flag(node)
    else:
        runs = reader.choice(node, ("required",), "true, false or required")
    if runs and values.get("tool") is False:
        message = "only a call of a tool can run as a task"
        reader.report(node.place, "key-conflict", message, "remove `task` or `tool: false`")
    elif runs == "required" and ("resource" in values or values.get("prompt")):
        message = "a resource or prompt is never fetched as a task, so it would always be refused"
        reader.report(node.place, "key-conflict", message, "write `task: true`")
    return runs
