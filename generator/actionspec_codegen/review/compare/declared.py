"""Gaps between schemas whose objects are open, as those of most other servers are.

By JSON Schema alone, such an object would break callers when it gains an optional field, since the
key could hold anything before, and would not when it loses one. Callers go by what is declared.
"""

from dataclasses import replace

from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import Case

from .gap import WHOLE, Gap

UNDECLARED = "undeclared"
"""The keyword of a gap for a field that one side allows without naming it. It has no witness."""

_ABSENT: Nodes = (SchemaNode(False),)


def as_declared(gaps: list[Gap], *, arguments: bool) -> list[Gap]:
    """The gaps that remain if no one uses a key that an object says nothing about.

    An object that declares no fields takes anything, unless it holds a tool's `arguments`.
    """
    if arguments:
        gaps = [each for gap in gaps for each in (gap.details if _is_whole(gap) else [gap])]
    return [
        _of_field(gap)
        for gap in gaps
        if not any(isinstance(s.shown, str) and _is_undeclared(s.left, s.shown) for s in gap.route)
    ]


def _is_whole(gap: Gap) -> bool:
    return gap.keyword == WHOLE and not gap.path


def _is_undeclared(case: Case, name: str) -> bool:
    return name not in case.required and not case.field(name)


def _of_field(gap: Gap) -> Gap:
    ours, theirs = gap.schemas
    if gap.kind == "undeclared":
        return replace(gap, kind="field", keyword=UNDECLARED, schemas=(ours, _ABSENT))
    if gap.kind == "required" and gap.holders and gap.field not in gap.holders[0].names:
        return replace(gap, schemas=(_ABSENT, theirs))
    return gap
