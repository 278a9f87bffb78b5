"""Proving that every value of one schema fits another."""

from dataclasses import replace
from typing import Any

from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import KINDS, Case, distinct
from actionspec.schema.walk import assertions

from ..paths import Path
from . import annotations, conditions, contents, limits, variants
from .gap import WHOLE, Gap, refusing
from .prover import ProofLimitExceeded, Prover

_MAX_WAYS = 64
_MAX_COUNTED = 1024
_ONLY_COMBINE = {"$ref", "allOf", "anyOf", "oneOf", "$defs", "definitions"}


class Inclusion(Prover):
    """Compares two schemas kind by kind, and remembers each pair of cases that it has compared."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[tuple[Case, Case], list[Gap]] = {}
        self._proved: list[tuple[Case, Case]] = []
        self._assumed: dict[tuple[Case, Case], int] = {}

    def inner(self, left: Nodes, right: Nodes) -> list[Gap]:
        if self.same.each(left, right):
            return []
        with self.deeper():
            gaps = self.within(self.sampler.cases(left), right)
        if refusing(gaps) and not any(assertions(part.schema) for part in left):
            gaps = [Gap("type", WHOLE, details=tuple(refusing(gaps)))]
        gaps += annotations.differing(self.cases(left), self.cases(right))
        return [gap if gap.path else replace(gap, schemas=(left, right)) for gap in gaps]

    def within(self, lefts: list[Case], right: Nodes) -> list[Gap]:
        rights = self.cases(right)
        listing = [case for case in rights if case.listed is not None]
        lacking: list[Case] = []
        refused: list[tuple[Case, Any]] = []
        gaps: list[Gap] = []
        for kind in KINDS:
            ours = [_without_references(case) for case in lefts if case.kind == kind]
            theirs = [_without_references(case) for case in rights if case.kind == kind]
            unlisted = []
            for case in dict.fromkeys(ours):
                values = _enumerated(case) if len(theirs) > 1 or listing else case.values
                if not theirs and not (listing and case.listed):
                    lacking += [] if self.empty(case) else [case]
                elif values is None:
                    unlisted.append(case)
                else:
                    refused += [(case, v) for v in values if not all(p.accepts(v) for p in right)]
            if unlisted:
                gaps += self._of_unlisted(unlisted, list(dict.fromkeys(theirs)))
        return _summary(lacking, refused, bool(listing)) + _nearest(gaps)

    def _of_unlisted(self, lefts: list[Case], rights: list[Case]) -> list[Gap]:
        if open_ended := [case for case in rights if case.listed is None]:
            gaps = variants.compare(self, lefts, open_ended)
            sole = len(open_ended) == len(rights)
            return gaps if sole else [replace(gap, is_conclusive=False) for gap in gaps]
        values = [value for case in rights for value in case.listed or ()]
        others = tuple(c.but_not(SchemaNode({"enum": values})) for c in lefts if not self.empty(c))
        return [Gap("limit", "enum", None, values, subjects=others)] if others else []

    def between(self, left: Case, right: Case) -> list[Gap]:
        pair = (left, right)
        if pair in self._known:
            return self._known[pair]
        if pair in self._assumed:
            # By induction on a value's depth, the claim may be used for the value's own parts.
            smaller = self._assumed[pair] < self.depth
            return [] if smaller else [Gap("limit", "$ref", subjects=(left,))]
        self.spend()
        self._assumed[pair], mark = self.depth, len(self._proved)
        gaps = self._compare(left, right)
        del self._assumed[pair]
        if refusing(gaps):
            # What was proved on the way may have assumed this claim.
            for dependent in self._proved[mark:]:
                del self._known[dependent]
            del self._proved[mark:]
        else:
            self._proved.append(pair)
        self._known[pair] = gaps
        return gaps

    def _compare(self, left: Case, right: Case) -> list[Gap]:
        gaps = [gap for gap in limits.tighter(left, right) if not self.empty(gap.subjects[0])]
        if left.kind == "object":
            gaps += contents.of_objects(self, left, right)
        if left.kind == "array":
            gaps += contents.of_arrays(self, left, right)
        gaps += conditions.unmet(self, left, right)
        if refusing(gaps) and self.empty(left):
            return []
        if refusing(gaps) and right.names and contents.is_free_form(left):
            return [Gap("type", WHOLE, subjects=(left,), details=tuple(refusing(gaps)))]
        return _nearest(gaps)


def covers(rights: list[Case], left: Case) -> bool:
    """Whether it is proved that each value of `left` fits one of `rights`."""
    if (values := _enumerated(left)) is not None:
        return all(any(right.accepts(value) for right in rights) for value in values)
    candidates = [right for right in rights if right.kind == left.kind and right.listed is None]
    try:
        return bool(candidates) and not refusing(variants.compare(Inclusion(), [left], candidates))
    except (ProofLimitExceeded, RecursionError):
        return False


def _without_references(case: Case) -> Case:
    """The case without the references that led to it, so that every use of a type is one case."""
    if case.unexpanded:
        return case
    parts = tuple(part for part in case.parts if assertions(part.schema).keys() - _ONLY_COMBINE)
    return case if len(parts) == len(case.parts) else replace(case, parts=parts)


def _enumerated(case: Case) -> list[Any] | None:
    """Its values, if they are listed or are a short run of integers."""
    if case.values is None and case.kind == "number" and case.integral:
        low, high = case.lower_bound[0], case.upper_bound[0]
        if low > -(2**53) and high < min(2**53, low + _MAX_COUNTED):
            return list(filter(case.accepts, range(int(low), int(high) + 1)))
    return case.values


def _summary(lacking: list[Case], refused: list[tuple[Case, Any]], listing: bool) -> list[Gap]:
    gaps = [Gap("type", left=[c.kind for c in lacking], subjects=tuple(lacking))] if lacking else []
    if refused:
        values = list(distinct(value for _, value in refused))
        subjects = tuple(case.also({"enum": [value]}) for case, value in refused[:_MAX_WAYS])
        gaps.append(Gap("values", left=values, right=listing, subjects=subjects))
    return gaps


def _nearest(gaps: list[Gap]) -> list[Gap]:
    """Of the gaps that one edit makes at each use of a type, those nearest to the root."""
    if len(gaps) < 2:
        return gaps
    paths: dict[object, Path] = {}
    ways: dict[object, list[Gap]] = {}
    for gap in sorted(gaps, key=lambda gap: len(gap.route)):
        origin = _origin(gap)
        if paths.setdefault(origin, gap.path) == gap.path:
            ways.setdefault(origin, []).append(gap)
    kept = {id(gap) for found in ways.values() for gap in found[:_MAX_WAYS]}
    return [gap for gap in gaps if id(gap) in kept]


def _origin(gap: Gap) -> object:
    """The pair of objects or arrays that a gap was found in, and where in them."""
    if gap.field is not None:
        return gap.kind, gap.field, gap.holders
    return (gap.route[-1], gap.kind, gap.keyword) if gap.route else id(gap)
