"""Case splitting, for a union whose members only together cover a type.

No member of `string(maxLength 3) | string(minLength 2)` takes every string. But the strings can be
split at three characters, and each part fits a member. The parts of a split always make up the
whole, so a gap only suggests where to split, and a poor choice cannot make a proof wrong.
"""

from itertools import chain
from typing import Any

from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import SIZES, Case

from .gap import Gap, refusing
from .prover import Prover

_MAX_MEMBERS = 8
_MAX_PARTS = 8
_MAX_SPLITS = 3


def cover_together(prover: Prover, left: Case, rights: list[Case]) -> bool:
    """Whether `left` can be split into parts that each fit one of `rights`."""
    # A type that holds itself would be split again at every level, without end.
    if prover.is_splitting or not 1 < len(rights) <= _MAX_MEMBERS:
        return False
    prover.is_splitting = True
    is_covered = _covered(prover, left, rights, _MAX_SPLITS)
    prover.is_splitting = False
    return is_covered


def _covered(prover: Prover, left: Case, rights: list[Case], splits: int) -> bool:
    found = [refusing(prover.between(left, right)) for right in rights]
    if not all(found):
        return True
    for gap in chain.from_iterable(found) if splits else ():
        parts = [part for part in _parts(prover, left, gap) if not prover.empty(part)]
        if 1 < len(parts) <= _MAX_PARTS:
            return all(_covered(prover, part, rights, splits - 1) for part in parts)
    return False


def _parts(prover: Prover, left: Case, gap: Gap) -> list[Case]:
    """`left` split at the gap, or no parts if this kind of gap suggests no split."""
    if gap.route:
        name = gap.route[0].shown
        return _by_field(prover, left, name) if isinstance(name, str) else []
    if gap.field is not None:
        given = {"required": [gap.field]}
        return [left.also(given), left.but_not(SchemaNode(given))]
    return _at_limit(left, gap.keyword, gap.right) if gap.kind == "limit" else []


def _at_limit(left: Case, keyword: str, limit: Any) -> list[Case]:
    """The values on each side of a bound or a size."""
    if left.kind == "number" and keyword in ("minimum", "maximum"):
        is_exclusive = isinstance(limit, dict)
        bound = limit["exclusive"] if is_exclusive else limit
        if is_exclusive == (keyword == "minimum"):
            return [left.also({"maximum": bound}), left.also({"exclusiveMinimum": bound})]
        return [left.also({"exclusiveMaximum": bound}), left.also({"minimum": bound})]
    if (size := SIZES.get(left.kind)) and keyword in (f"min{size}", f"max{size}"):
        shorter = limit - 1 if keyword == f"min{size}" else limit
        return [left.also({f"max{size}": shorter}), left.also({f"min{size}": shorter + 1})]
    return []


def _by_field(prover: Prover, left: Case, name: str) -> list[Case]:
    """A part for each value that a field lists, or else for each of its types."""
    if (values := prover.listed(left.field(name))) is not None:
        choices = [{"enum": [value]} for value in values] if len(values) <= _MAX_PARTS else []
        return [left.also({"properties": {name: choice}}) for choice in choices]
    kinds = dict.fromkeys(case.kind for case in prover.cases(left.field(name)))
    return [left.also({"properties": {name: {"type": kind}}}) for kind in kinds]
