"""What each difference between two schemas means to a caller.

An input may take more and an output may give less. Each rule stands beside its mirror: the one
that judges the same edit undone.
"""

from collections.abc import Callable
from typing import NamedTuple

from actionspec.schema.samples.cases import NOTHING, cases
from actionspec.schema.walk import MEDIA

from ...findings import Level, Rule
from ..compare.differences import Difference
from . import edits
from .rules import DESCRIPTION_CHANGED


class Verdict(NamedTuple):
    """How one kind of edit is judged: its rule's id less the role, its level, and its wording."""

    name: str
    level: Level
    wording: str | Callable[[Difference], str]


def _added(d: Difference) -> str:
    if _forbidden(d):
        return "is now allowed"
    return f"was added, as {edits.described(d.gap.schemas[0])}"


def _removed(d: Difference) -> str:
    return "is now refused" if _forbidden(d) else "was removed"


def _forbidden(d: Difference) -> bool:
    """Whether the side without the field rules it out by name, and not by omission."""
    return d.gap.kind == "field" and NOTHING in d.gap.schemas[1]


def _demanded(d: Difference) -> str:
    was, now = edits.sides(d)
    return "is now required" if cases(was) else f"was added as a required {edits.described(now)}"


def _values(verb: str) -> Callable[[Difference], str]:
    return lambda d: f"{verb} {edits.values(d)}"


def _variant(verb: str) -> Callable[[Difference], str]:
    return lambda d: f"{verb} the variant {d.gap.left}"


# By a gap's kind: what it means if only the old side had it, and if only the new side has it.
_INPUT = {
    "field": (
        Verdict("field-removed", "breaking", _removed),
        Verdict("field-added", "safe", _added),
    ),
    "required": (
        Verdict("field-required", "breaking", _demanded),
        Verdict("field-optional", "safe", "is now optional"),
    ),
    "type": (
        Verdict("type-changed", "breaking", edits.of_type),
        Verdict("type-widened", "safe", edits.of_type),
    ),
    "values": (
        Verdict("value-removed", "breaking", _values("no longer accepts")),
        Verdict("value-added", "safe", _values("now accepts")),
    ),
    "variant": (
        Verdict("variant-removed", "breaking", _variant("no longer accepts")),
        Verdict("variant-added", "safe", _variant("now accepts")),
    ),
    "limit": (
        Verdict("limit-tightened", "breaking", edits.of_limit),
        Verdict("limit-loosened", "safe", edits.of_limit),
    ),
    "undeclared": (
        Verdict("field-ignored", "caution", "is still accepted, but is no longer declared"),
        Verdict("field-added", "safe", _added),
    ),
}
_OUTPUT = {
    "field": (
        Verdict("field-removed", "breaking", "was removed"),
        Verdict("field-added", "caution", _added),
    ),
    "required": (
        Verdict("field-required", "safe", "is now always present"),
        Verdict("field-optional", "breaking", "may now be left out"),
    ),
    "type": (
        Verdict("type-narrowed", "safe", edits.of_type),
        Verdict("type-changed", "breaking", edits.of_type),
    ),
    "values": (
        Verdict("value-removed", "safe", _values("can no longer be")),
        Verdict("value-added", "caution", _values("can now be")),
    ),
    "variant": (
        Verdict("variant-removed", "safe", _variant("no longer has")),
        Verdict("variant-added", "caution", _variant("gained")),
    ),
    "limit": (
        Verdict("limit-tightened", "safe", edits.of_limit),
        Verdict("limit-loosened", "caution", edits.of_limit),
    ),
    "undeclared": (
        Verdict("field-removed", "breaking", "was removed"),
        Verdict("field-added", "caution", _added),
    ),
}
_SETTINGS = {
    kind: (
        lost._replace(name="tightened", level="breaking"),
        gained._replace(name="loosened"),
    )
    for kind, (lost, gained) in _INPUT.items()
}
VERDICTS = {"input": _INPUT, "output": _OUTPUT, "error": _OUTPUT, "settings": _SETTINGS}
RENAMED = {role: Rule(f"{role}-field-renamed", "breaking") for role in ("input", "output", "error")}
ANNOTATION_RULES = {
    "description": DESCRIPTION_CHANGED,
    "default": Rule("default-changed", "caution"),
    MEDIA: Rule("output-type-changed", "breaking"),
}
SAFE_INTEGERS = Rule("safe-integer-bounds", "caution")
RULES = {
    *(SAFE_INTEGERS, *RENAMED.values(), *ANNOTATION_RULES.values()),
    *(
        Rule(f"{role}-{verdict.name}", verdict.level)
        for role, table in VERDICTS.items()
        for pair in table.values()
        for verdict in pair
    ),
}
