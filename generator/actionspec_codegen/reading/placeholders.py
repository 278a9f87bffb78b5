"""Checks that each placeholder names a value, and one that may stand where it is written."""

from collections.abc import Iterator
from typing import NamedTuple

from actionspec.contract import placeholders
from actionspec.contract.placeholders import PLACEHOLDER, Source
from actionspec.schema.walk import Schema, as_object, union_members

from ..diagnostics import Place
from .scope import Scope
from .secrets import is_secret_field
from .yaml.nodes import Node, Scalar, Seq


class Placeholder(NamedTuple):
    """One valid placeholder in a spec, such as `{id}`, with what is known of its value."""

    source: Source
    key: str
    """The name of the field, setting or claim."""
    schema: Schema
    optional: bool
    """The value may be absent: it is not required, and has no default."""
    place: Place
    secret: bool


def check_placeholders(
    node: Node, scope: Scope, *, readable: bool = False, absent_ok: bool = False
) -> list[Placeholder]:
    """Report what is wrong with the placeholders at any depth of a node, and return their uses.

    Args:
        readable: A caller can read this text, so it may hold no secret.
        absent_ok: A value that may be absent can stand inside longer text.
    """
    uses = []
    for text in _texts(node):
        whole = placeholders.sole_placeholder(text.text) is not None
        for name, place in placeholders_in(text):
            use = check_name(
                name, place, scope, whole=whole, readable=readable, absent_ok=absent_ok
            )
            uses += [use] if use else []
    return uses


def placeholders_in(node: Scalar) -> list[tuple[str, Place]]:
    """The name and the place of each placeholder in a text."""
    found = PLACEHOLDER.finditer(node.text)
    return [(m[1], node.part(m.start(), len(m[0]))) for m in found if m[1] is not None]


def check_name(
    name: str,
    place: Place,
    scope: Scope,
    *,
    whole: bool = False,
    readable: bool = False,
    absent_ok: bool = False,
) -> Placeholder | None:
    """Report what is wrong with one placeholder. Returns None if it names nothing."""
    report = scope.reader.report
    if (use := _use(name, place, scope)) is None:
        _report_unknown(name, place, scope)
    elif use.source in ("caller", "claim") and scope.public:
        message = f"`{{{name}}}` has no value in a public action, which may have no caller"
        report(place, "public-caller", message, "give the action `caller: authenticated`")
    elif name == "caller.tenant" and use.source == "caller" and "tenant" not in scope.server_keys:
        message = "`{caller.tenant}` has no value, since this server has no `tenant`"
        report(place, "tenant", message, 'add `tenant: "{caller.claims.org}"` under `server`')
    elif use.secret and readable:
        message = f"`{{{name}}}` would show a secret to the caller"
        report(place, "secret-shown", message, "remove it from this text")
    elif use.optional and not (whole or absent_ok):
        message = f"`{{{name}}}` may be absent, which would leave a hole in this text"
        fix = f"make `{use.key}` required, give it a default, or make it the whole value"
        report(place, "optional-placeholder", message, fix)
    return use


def _use(name: str, place: Place, scope: Scope) -> Placeholder | None:
    shape = scope.shape or {}
    if (found := placeholders.source(name, shape.get("properties", ()))) is None:
        return None
    source, key = found
    if source in ("caller", "claim"):
        schema = {"type": "string"} if source == "caller" else {}
        return Placeholder(source, key, schema, False, place, False)
    holder = shape if source == "field" else scope.settings
    if key not in holder.get("properties", ()):
        return None
    schema = as_object(holder["properties"][key])
    members = [as_object(member) for member in union_members(holder) or [holder]]
    optional = not all(
        key in member.get("required", ()) or "default" in _field(member, key) for member in members
    )
    return Placeholder(source, key, schema, optional, place, is_secret_field(key, holder))


def _field(holder: Schema, name: str) -> Schema:
    return as_object(holder.get("properties", {}).get(name, {}))


def _report_unknown(name: str, place: Place, scope: Scope) -> None:
    if name.startswith("settings."):
        what, otherwise = "setting", "add it under `settings`"
    elif name.partition(".")[0] == "caller":
        what, otherwise = (
            "part of the caller",
            "write `{caller.id}`, `{caller.tenant}` or `{caller.claims.NAME}`",
        )
    elif scope.fields is None:
        return
    else:
        what, otherwise = "field", "add that field, or double the braces to keep them as text"
    settings = (f"settings.{key}" for key in scope.settings.get("properties", ()))
    fix = scope.reader.suggest(name, [*(scope.fields or ()), *settings], otherwise)
    if name in scope.settings.get("properties", ()):
        fix = f"did you mean `settings.{name}`?"
    of = f" of `{scope.name}`" if what == "field" and scope.name else ""
    scope.reader.report(place, "unknown-placeholder", f"`{{{name}}}` names no {what}{of}", fix)


def _texts(node: Node) -> Iterator[Scalar]:
    if isinstance(node, Scalar):
        yield node
    else:
        parts = node.items if isinstance(node, Seq) else [e.value for e in node.entries.values()]
        for part in parts:
            yield from _texts(part)
