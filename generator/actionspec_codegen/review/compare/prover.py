"""The state of one proof, and the proofs that a case has no value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from actionspec.schema.node import Nodes
from actionspec.schema.samples.cases import Case, cases, distinct, narrowed, other_keys
from actionspec.schema.samples.values import Sampler

from . import limits
from .gap import Gap, refusing
from .identity import SchemaEquality

_MAX_COMPARISONS = 50_000
_MAX_NEGATIONS = 2


class ProofLimitExceeded(Exception):
    """The proof has used up its budget of comparisons."""


class Prover(ABC):
    """The state of a proof that one schema lies within another, which all its rules share.

    Each comparison returns the places where its right side may refuse a value that its left side
    accepts. An empty list proves that there are none. `inclusion.Inclusion` makes the comparisons.
    """

    def __init__(self) -> None:
        self.sampler = Sampler()
        self.same = SchemaEquality()
        self.depth = 0
        """How far inside a value the proof is."""
        self.is_splitting = False
        """Whether it is inside a case split."""
        self._cases: dict[Nodes, list[Case]] = {}
        self._satisfiable: set[Nodes] = set()
        self._negations = self._comparisons = 0

    @abstractmethod
    def inner(self, left: Nodes, right: Nodes) -> list[Gap]:
        """Compare two schemas of a field, an item or a whole value."""

    @abstractmethod
    def within(self, lefts: list[Case], right: Nodes) -> list[Gap]:
        """Compare some cases with a schema of the same value."""

    @abstractmethod
    def between(self, left: Case, right: Case) -> list[Gap]:
        """Compare two cases of one kind, neither of which lists its values."""

    def cases(self, parts: Nodes) -> list[Case]:
        """A schema's cases, with `if` and `dependent…` left for `conditions` to compare."""
        if parts not in self._cases:
            self._cases[parts] = cases(parts, conditions=False)
        return self._cases[parts]

    def listed(self, parts: Nodes) -> list[Any] | None:
        """All of a schema's values, if they are few enough to list."""
        lists = [case.values for case in self.cases(parts)]
        return None if None in lists else list(distinct(v for some in lists for v in some or ()))

    def first(self, case: Case, count: int) -> list[Any]:
        return list(islice(self.sampler.of(case), count))

    def unsatisfiable(self, parts: Nodes) -> bool:
        """Whether it is proved that no value fits this field or item."""
        if parts in self._satisfiable:
            return False
        # Assuming a value ends the recursion of a type that holds itself.
        self._satisfiable.add(parts)
        with self.deeper():
            nothing = all(map(self.empty, self.sampler.cases(parts)))
        if nothing:
            self._satisfiable.remove(parts)
        return nothing

    def empty(self, case: Case) -> bool:
        """Whether it is proved that this case has no value."""
        self.spend()
        if case.values is not None:
            return not case.values
        if limits.contradictory(case):
            return True
        forced: Iterator[Nodes] = iter(())
        if case.kind == "array":
            forced = map(case.item, range(min(case.min_size, case.prefix_length + 1)))
        if case.kind == "object":
            if len(case.required) > case.max_size or case.min_size > self.max_keys(case):
                return True
            forced = map(case.field, case.required)
        return any(map(self.unsatisfiable, forced)) or self._all_excluded(case)

    def max_keys(self, case: Case) -> float:
        closed = [
            len(part.fields)
            for part in case.parts
            if "patternProperties" not in part.schema and not self.cases(other_keys(part))
        ]
        return min(closed, default=math.inf)

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1

    def spend(self) -> None:
        self._comparisons += 1
        if self._comparisons > _MAX_COMPARISONS:
            raise ProofLimitExceeded

    def _all_excluded(self, case: Case) -> bool:
        """Whether all of its values fit a schema that they must not."""
        if self._negations == _MAX_NEGATIONS or not case.excluded:
            return False
        self._negations += 1
        bare = replace(case, excluded=())
        found = any(
            not refusing(self.within([bare], (part,)))
            for part in case.excluded
            if not all(map(self._clashes, narrowed(bare, (part,), conditions=False)))
        )
        self._negations -= 1
        return found

    def _clashes(self, case: Case) -> bool:
        """A quick test that keeps a large `oneOf` from comparing every member with every other."""
        return case.kind == "object" and any(
            self.listed(case.field(name)) == [] for name in case.required
        )
