"""Proving that every value of one schema fits another.

No gap means that it is proved. A gap means only that it is not: a witness decides the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from actionspec.sampling.cases import KINDS, Case, Parts, cases, distinct, narrowed, other_keys
from actionspec.sampling.samples import Sampler
from actionspec.schema.part import Part
from actionspec.schema.walk import assertions

from . import conditions, contents, limits, notes, variants
from .gap import Gap, Path, refusing
from .identity import Sameness

_MAX_COMPARISONS = 50_000
_MAX_NEGATIONS = 2
_MAX_WAYS = 64
_MAX_COUNTED = 1024
_ONLY_COMBINE = {"$ref", "allOf", "anyOf", "oneOf", "$defs", "definitions"}


class TooHard(Exception):
    """The proof would take more work than any review can wait for."""


class Prover:
    def __init__(self) -> None:
        self.sampler = Sampler()
        self.same = Sameness()
        self._closed: dict[Parts, list[Case]] = {}
        self._known: dict[tuple[Case, Case], list[Gap]] = {}
        self._proved: list[tuple[Case, Case]] = []
        self._assumed: dict[tuple[Case, Case], int] = {}
        self._inhabited: set[Parts] = set()
        self._level = self._negations = self._comparisons = 0

    def cases(self, parts: Parts) -> list[Case]:
        """With their conditions unopened, as the right side wants them."""
        if parts not in self._closed:
            self._closed[parts] = cases(parts, conditions=False)
        return self._closed[parts]

    def listed(self, parts: Parts) -> list[Any] | None:
        lists = [case.values for case in self.cases(parts)]
        return None if None in lists else list(distinct(v for some in lists for v in some or ()))

    def first(self, case: Case, count: int) -> list[Any]:
        return list(islice(self.sampler.of(case), count))

    def alike(self, left: Parts, right: Parts) -> bool:
        return len(left) == len(right) and all(map(self.same, left, right))

    def inner(self, left: Parts, right: Parts) -> list[Gap]:
        """The gaps between two schemas of a field, an item or a whole value."""
        if self.alike(left, right):
            return []
        with self._deeper():
            gaps = self.within(self.sampler.cases(left), right)
        if refusing(gaps) and not any(assertions(part.schema) for part in left):
            gaps = [Gap("type", "whole", leads=tuple(refusing(gaps)))]
        gaps += notes.differing(self.cases(left), self.cases(right))
        return [gap if gap.path else replace(gap, schemas=(left, right)) for gap in gaps]

    def within(self, lefts: list[Case], right: Parts) -> list[Gap]:
        rights = self.cases(right)
        listing = [case for case in rights if case.listed is not None]
        lacking: list[Case] = []
        refused: list[tuple[Case, Any]] = []
        gaps: list[Gap] = []
        for kind in KINDS:
            ours = [_essence(case) for case in lefts if case.kind == kind]
            theirs = [_essence(case) for case in rights if case.kind == kind]
            endless = []
            for case in dict.fromkeys(ours):
                values = _counted(case) if len(theirs) > 1 or listing else case.values
                if not theirs and not (listing and case.listed):
                    lacking += [] if self.empty(case) else [case]
                elif values is None:
                    endless.append(case)
                else:
                    refused += [(case, v) for v in values if not all(p.accepts(v) for p in right)]
            if endless:
                gaps += self._of_endless(endless, list(dict.fromkeys(theirs)))
        return _summary(lacking, refused, bool(listing)) + _nearest(gaps)

    def _of_endless(self, lefts: list[Case], rights: list[Case]) -> list[Gap]:
        if open_ended := [case for case in rights if case.listed is None]:
            gaps = variants.compare(self, lefts, open_ended)
            sole = len(open_ended) == len(rights)
            return gaps if sole else [replace(gap, alone=False) for gap in gaps]
        values = [value for case in rights for value in case.listed or ()]
        others = tuple(c.but_not(Part({"enum": values})) for c in lefts if not self.empty(c))
        return [Gap("limit", "enum", None, values, subjects=others)] if others else []

    def between(self, left: Case, right: Case) -> list[Gap]:
        """The gaps between two cases of one kind, neither of which lists its values."""
        pair = (left, right)
        if pair in self._known:
            return self._known[pair]
        if pair in self._assumed:
            # By induction on a value's depth, the claim may be used for the value's own parts.
            smaller = self._assumed[pair] < self._level
            return [] if smaller else [Gap("limit", "$ref", subjects=(left,))]
        self._spend()
        self._assumed[pair], mark = self._level, len(self._proved)
        gaps = self._compare(left, right)
        del self._assumed[pair]
        if refusing(gaps):
            # What was proved on the way may have leaned on this claim.
            for leaning in self._proved[mark:]:
                del self._known[leaning]
            del self._proved[mark:]
        else:
            self._proved.append(pair)
        self._known[pair] = gaps
        return gaps

    def _compare(self, left: Case, right: Case) -> list[Gap]:
        gaps = [gap for gap in limits.unkept(left, right) if not self.empty(gap.subjects[0])]
        if left.kind == "object":
            gaps += contents.of_objects(self, left, right)
        if left.kind == "array":
            gaps += contents.of_arrays(self, left, right)
        gaps += conditions.unmet(self, left, right)
        if refusing(gaps) and self.empty(left):
            return []
        if refusing(gaps) and right.names and contents.free_form(left):
            return [Gap("type", "whole", subjects=(left,), leads=tuple(refusing(gaps)))]
        return _nearest(gaps)

    def void(self, parts: Parts) -> bool:
        """It is proved that no value fits this field or item."""
        if parts in self._inhabited:
            return False
        self._inhabited.add(parts)
        with self._deeper():
            nothing = all(map(self.empty, self.sampler.cases(parts)))
        if nothing:
            self._inhabited.remove(parts)
        return nothing

    def empty(self, case: Case) -> bool:
        """It is proved that this case has no value."""
        self._spend()
        if case.values is not None:
            return not case.values
        if limits.contradictory(case):
            return True
        if case.kind == "array":
            forced = range(min(case.least, case.prefix + 1))
            return any(self.void(case.item(index)) for index in forced) or self._excluded(case)
        if case.kind == "object":
            if len(case.required) > case.most or case.least > self.most_keys(case):
                return True
            if any(self.void(case.field(name)) for name in case.required):
                return True
        return self._excluded(case)

    def most_keys(self, case: Case) -> float:
        closed = [
            len(part.fields)
            for part in case.parts
            if "patternProperties" not in part.schema and not self.cases(other_keys(part))
        ]
        return min(closed, default=float("inf"))

    def _excluded(self, case: Case) -> bool:
        """All of its values fit a schema that they must not."""
        if self._negations == _MAX_NEGATIONS:
            return False
        self._negations += 1
        bare = [replace(case, excluded=())]
        found = any(
            not refusing(self.within(bare, (part,)))
            for part in case.excluded
            if not all(map(self._clashes, narrowed(bare[0], (part,), conditions=False)))
        )
        self._negations -= 1
        return found

    def _clashes(self, case: Case) -> bool:
        """A quick test that keeps a large `oneOf` from comparing every member with every other."""
        return case.kind == "object" and any(
            self.listed(case.field(name)) == [] for name in case.required
        )

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._level += 1
        yield
        self._level -= 1

    def _spend(self) -> None:
        self._comparisons += 1
        if self._comparisons > _MAX_COMPARISONS:
            raise TooHard


def _essence(case: Case) -> Case:
    """Without the schemas that only led to it, so that every use of a type is one case."""
    if case.unopened:
        return case
    parts = tuple(part for part in case.parts if assertions(part.schema).keys() - _ONLY_COMBINE)
    return case if len(parts) == len(case.parts) else replace(case, parts=parts)


def _counted(case: Case) -> list[Any] | None:
    """Its values, if they are listed or are a short run of integers."""
    if case.values is None and case.kind == "number" and case.integral:
        low, high = case.low[0], case.high[0]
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
    """A type that is used in many places, or inside itself, changed once: keep the nearest."""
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
