"""Readers of the keys that govern a call: who may make it, who approves it, and how often."""

import re
from contextlib import suppress

from actionspec.contract import FromHandler, Scopes
from actionspec.contract.rates import parse_rate
from actionspec.errors import BUILT_IN
from actionspec.schema.node import SchemaNode

from ...reading import editor
from ...reading.placeholders import check_placeholders
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from .. import language

CALLERS = ("anyone", "authenticated")
CALLER = {"scopes": editor.listed("text", "A caller needs all of these.")}
QUESTION = {"from": {"enum": ["handler"], "description": "`question` in its file writes it."}}


def caller(node: Node, scope: Scope) -> str | Scopes | None:
    reader = scope.reader
    if not isinstance(node, Map):
        word = reader.choice(node, CALLERS, "anyone, authenticated or {scopes: [...]}")
        scope.public = None if word is None else word == "anyone"
        return word
    scope.public = False
    return scopes(node, scope, "`caller`", "list a scope, or write `caller: authenticated`")


def scopes(node: Map, scope: Scope, key: str, if_empty: str) -> Scopes:
    """Read `{scopes: [...]}`, the value of `key`."""
    reader = scope.reader
    keys = reader.section(node, CALLER, key)
    listed = keys.get("scopes")
    if keys.lacks("scopes") or (isinstance(listed, Seq) and not listed.items):
        reader.report(node.place, "empty-value", f"{key} names no scope", if_empty)
    names = keys.read("scopes", reader.names) or {}
    for name, place in names.items():
        if not re.fullmatch(language.SCOPE, name):
            fix = "list each scope apart, in ASCII, without spaces, quotes or backslashes"
            reader.report(place, "wrong-value", f"`{name}` is not an OAuth scope", fix)
    return Scopes(scopes=tuple(sorted(names)))


def question(node: Node, scope: Scope) -> str | FromHandler | None:
    reader = scope.reader
    if scope.values["approval"] == "never" and "approval" not in scope.keys.mistyped:
        message = "this question would never be asked, since the action needs no approval"
        reader.report(node.place, "idle-key", message, "add `approval: always`, or remove it")
    if not isinstance(node, Map):
        check_placeholders(node, scope, readable=True, absent_ok=True)
        return reader.prose(node)
    keys = reader.section(node, QUESTION, "`question`")
    if not node.entries:
        reader.expected(node, "text, or {from: handler}")
    keys.read("from", lambda source: reader.choice(source, ("handler",), "`handler`"))
    needs_handler(node, scope, "`question`", "write the question here, with placeholders")
    return FromHandler.model_validate({"from": "handler"})


def needs_handler(node: Node, scope: Scope, function: str, fix: str) -> None:
    if scope.binding != "handler":
        lack = f"an action with `{scope.binding}` has none"
        message = f"this needs {function} in a handler's file, and {lack}"
        scope.reader.report(node.place, "no-handler", message, fix)


def idempotency_key(node: Node, scope: Scope) -> str | None:
    reader, name, fields = scope.reader, scope.reader.trimmed(node), scope.fields
    if scope.public:
        message = "a key belongs to its caller, and a public action may have none"
        reader.report(node.place, "public-caller", message, "write `caller: authenticated`")
    if name is None or fields is None:
        return name
    if name not in fields:
        fix = reader.suggest(name, fields, f"add `{name}?: string` to the input")
        reader.report(node.place, "unknown-field", f"the input has no field `{name}`", fix)
    elif fields[name].get("default") is not None:
        message = f"`{name}` has a default, so all calls that leave it out would count as one"
        reader.report(node.place, "idempotency-key", message, "remove the default")
    elif not _can_tell_calls_apart(SchemaNode(scope.shape or {}).fields[name]):
        message = f"`{name}` cannot give each call a key of its own"
        reader.report(node.place, "idempotency-key", message, "make it a `string` or a `uuid`")
    return name


def _can_tell_calls_apart(field: SchemaNode) -> bool:
    forms = [form for form in field.alternatives if form.types != {"null"}]
    return bool(forms) and all(
        form.types and form.types <= {"string", "integer", "null"} and form.constants is None
        for form in forms
    )


def rate(node: Node, scope: Scope) -> str | None:
    with suppress(ValueError):
        return str(parse_rate(node.text if isinstance(node, Scalar) else ""))
    scope.reader.expected(node, "a rate per second, minute, hour or day, such as 30/minute")
    return None


def errors(node: Node, scope: Scope) -> list[str]:
    reader = scope.reader
    names = reader.names(node)
    for name, place in names.items():
        if name not in scope.errors:
            fix = reader.suggest(name, scope.errors, "define it under `errors`")
            fix = "any handler may raise it; remove it here" if name in BUILT_IN else fix
            reader.report(place, "unknown-error", f"no error is named `{name}`", fix)
    return sorted(names)
