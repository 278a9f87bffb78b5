"""The key `approval`: which calls wait for a yes, and whose yes it must be."""

import json
from typing import Any

from actionspec.contract import ApprovalRules, Scopes
from actionspec.contract.unless import CONSTRAINT_TYPES, holds_decimals
from actionspec.schema import decimals
from actionspec.schema.node import SchemaNode

from ... import markdown
from ...reading import editor
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from ...reading.yaml.read import FLAGS
from .. import language
from ..decimals import read_bound
from ..definitions import read_constraint
from . import access
from .key import Key

_WORDS = ("never", "always", "conditional")
_SCALAR = {"type": ["string", "number", "boolean"]}
_CONSTRAINTS = {
    "enum": {"type": "array", "items": _SCALAR, "description": "The value is one of these."},
    **{key: language.CONSTRAINTS[key] for key in CONSTRAINT_TYPES},
}
_APPROVER = {"scopes": editor.listed("text", "The approver needs all of these.")}
_RULES = {
    "unless": {
        "type": "object",
        "minProperties": 1,
        "additionalProperties": {"anyOf": [_SCALAR, editor.closed(_CONSTRAINTS)]},
        "description": "Do not ask if each of these fields has its value or meets its constraints.",
    },
    "by": editor.closed(_APPROVER, "scopes")
    | {"description": "Only a second person, of the caller's tenant, can approve."},
}


def _read(node: Node, scope: Scope) -> str | ApprovalRules:
    reader = scope.reader
    if isinstance(node, Map) and node.entries:
        keys = reader.section(node, _RULES, "`approval`")
        unless = keys.read("unless", lambda inner: _unless(inner, scope))
        return ApprovalRules(unless=unless or {}, by=keys.read("by", lambda by: _by(by, scope)))
    when = reader.choice(node, _WORDS, "never, always, conditional, {unless: ...} or {by: ...}")
    if when == "conditional":
        access.needs_handler(
            node, scope, "`needs_approval`", "write `approval: always`, or `unless`"
        )
    # A wrong word must not also be reported as a `question` that is never asked.
    return when or "always"


def _by(node: Node, scope: Scope) -> Scopes | None:
    reader = scope.reader
    if scope.public:
        message = "`by` asks someone other than the caller, and a public action may have none"
        reader.report(node.place, "public-caller", message, "write `caller: authenticated`")
    elif scope.server_keys.lacks("tenant"):
        message = "`by` asks someone of the caller's tenant, and the server has no `tenant`"
        fix = 'under `server`, add `tenant: "{caller.claims.org}"`, or a constant if there is one'
        reader.report(node.place, "missing-key", message, fix)
    if not isinstance(node, Map):
        reader.expected(node, "{scopes: [...]}")
        return None
    return access.scopes(node, scope, "`by`", "list the scopes that an approver needs")


def _unless(node: Node, scope: Scope) -> dict[str, Any]:
    reader, unless = scope.reader, {}
    if isinstance(node, Map) and not node.entries:
        message = "`unless` has no condition, so no call would be asked about"
        reader.report(node.place, "empty-value", message, "name an input field, or remove it")
    fields = SchemaNode(scope.shape or {}).fields
    for name, (key, value) in reader.entries(node).items():
        if name in fields:
            unless[name] = _condition(value, name, fields[name], scope)
        elif scope.shape is not None:
            fix = reader.suggest(name, fields, "name a field at the top of the input")
            reader.report(key.place, "unknown-field", f"the input has no field `{name}`", fix)
    return dict(sorted(unless.items()))


def _condition(node: Node, name: str, field: SchemaNode, scope: Scope) -> Any:
    reader = scope.reader
    if not isinstance(node, Map):
        return _value(node, name, field, scope)
    known = len(reader.problems)
    keys = reader.section(node, _CONSTRAINTS, "a condition")
    condition: dict[str, Any] = {}
    for key in (key for key in _CONSTRAINTS if key in keys):
        if key == "enum":
            values = [_value(item, name, field, scope) for item in reader.items(keys[key])]
            condition |= {key: values} if values else {}
        elif not _suits(key, field, condition):
            message = f"`{key}` does not suit the type of `{name}`"
            fix = "compare a number or a decimal by its bounds, and text or a list by its size"
            reader.report(node.entries[key].key.place, "idle-constraint", message, fix)
        elif holds_decimals(field):
            condition[key] = read_bound(keys[key], reader)
        elif (value := read_constraint(key, keys[key], reader)) is not None:
            condition[key] = value
    if not condition and len(reader.problems) == known:
        message = f"this says nothing of `{name}`"
        reader.report(node.place, "empty-value", message, "give a value, or a constraint")
    return condition


def _suits(key: str, field: SchemaNode, others: dict[str, Any]) -> bool:
    """Whether the field can have this constraint's type, which the others must have too."""
    if holds_decimals(field):
        return key in decimals.BOUNDS
    wanted = CONSTRAINT_TYPES[key]
    if any(CONSTRAINT_TYPES.get(other, wanted) != wanted for other in others):
        return False
    example = {"string": "", "number": 0, "array": []}[wanted]
    return any(form.may_hold(example) for form in field.alternatives)


def _value(node: Node, name: str, field: SchemaNode, scope: Scope) -> Any:
    """A scalar that the field can equal. `007` and `true` are text if the field takes only that."""
    reader = scope.reader
    if not isinstance(node, Scalar):
        fix = "write `{enum: [...]}` for one of several" if isinstance(node, Seq) else "give one"
        reader.report(node.place, "wrong-value", "this is not a single value", fix)
        return None
    if (value := reader.json(node)) is None:
        if node.text:
            message = "null meets no condition, so every call would be asked about"
            reader.report(node.place, "wrong-value", message, "give a value, or remove it")
        return None
    if holds_decimals(field):
        return read_bound(node, reader)
    for reading in (value, node.text, FLAGS.get(node.text.lower(), value)):
        if field.accepts(reading):
            return reading
    fix = reader.suggest(node.text, map(str, field.constants or ()), "give a value that fits it")
    reader.report(node.place, "wrong-value", f"`{name}` can never be `{node.text}`", fix)
    return None


def _line(approval: str | ApprovalRules) -> str:
    if isinstance(approval, str):
        return "" if approval == "never" else f"Approval: {approval}"
    conditions = " and ".join(
        f"{markdown.code(name)} {'has' if isinstance(condition, dict) else 'is'} "
        + markdown.code(json.dumps(condition, ensure_ascii=False))
        for name, condition in approval.unless.items()
    )
    when = f"unless {conditions}" if conditions else "always"
    by = approval.by and f", by a second person with {markdown.codes(approval.by.scopes)}"
    return f"Approval: {when}{by or ''}"


APPROVAL = Key(
    {
        "anyOf": [{"enum": list(_WORDS)}, editor.closed(_RULES) | {"minProperties": 1}],
        "description": "When to ask first, and whom.",
    },
    _read,
    _line,
)
