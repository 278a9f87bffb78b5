"""A place where one schema, the left, is not proved to lie within another, the right."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from actionspec.schema.node import Nodes
from actionspec.schema.samples.cases import Case

from ..paths import Path, Wildcard

Kind: TypeAlias = Literal[
    "type",  # the right has no values of some kind
    "values",  # ... or lacks some that the left lists
    "variant",  # ... or has nothing like one member of the left's union
    "field",  # ... or forbids a field
    "required",  # ... or demands one
    "limit",  # ... or demands something else, which `keyword` names
    "undeclared",  # the right allows a field without naming it
    "annotation",  # the annotation that `keyword` names differs
]


WHOLE = "whole"
"""The keyword of a gap that sums up all others, where the left takes any value or any object."""


class Step(NamedTuple):
    """One step of a gap's route: from an object or array on each side into a field or item."""

    left: Case
    right: Case
    shown: str | int | Wildcard
    key: str | int
    """A key or an index that `shown` stands for."""


class Condition(NamedTuple):
    """A variant or a branch in which a gap is found, in words: "`kind` is" and "`1`"."""

    subject: str
    predicate: str

    def __str__(self) -> str:
        return f"{self.subject} {self.predicate}"


@dataclass(frozen=True)
class Gap:
    """A place where the right schema may refuse a value of the left, or annotates it otherwise."""

    kind: Kind
    keyword: str = ""
    left: Any = None
    right: Any = None
    """What each side says, where that is a keyword's value or a list of values."""
    schemas: tuple[Nodes, Nodes] = ((), ())
    """Each side's schema at `path`."""
    field: str | None = None
    route: tuple[Step, ...] = ()
    when: tuple[Condition, ...] = ()
    """The variants and branches on the route."""
    subjects: tuple[Case, ...] = ()
    """Where to look for a value, at the end of the route, that the right refuses."""
    holders: tuple[Case, Case] | None = None
    """The object on each side that has `field`, or lacks it."""
    details: tuple["Gap", ...] = ()
    """The gaps that this one sums up, from the end of its route."""
    overlap: bool = False
    """Whether the right refuses a value because it fits two members of a `oneOf`."""
    is_conclusive: bool = True
    """Whether no other member of a union on the route could take a value refused here."""

    @property
    def path(self) -> Path:
        steps = tuple(step.shown for step in self.route)
        return steps if self.field is None else (*steps, self.field)

    @property
    def refuses(self) -> bool:
        """Whether it is about which values fit, rather than about how they are described."""
        return self.kind not in ("undeclared", "annotation")

    def below(self, step: Step) -> "Gap":
        return replace(self, route=(step, *self.route))


def refusing(gaps: list[Gap]) -> list[Gap]:
    return [gap for gap in gaps if gap.refuses]
