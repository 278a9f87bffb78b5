"""One thing that `diff` or `lint` has to say, and the rule that says it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ..diagnostics import Place

Level: TypeAlias = Literal["breaking", "security", "caution", "safe", "error", "warning", "note"]
Where: TypeAlias = Literal["input", "output", "errors", "access", "action"]

WORST_FIRST = ("breaking", "security", "error", "warning", "caution", "safe", "note")
_FAILING = ("breaking", "security", "error", "warning")


class ReviewError(Exception):
    """Why there is nothing to review, in a sentence that says what to do."""


class Rule(NamedTuple):
    id: str
    level: Level


class Witness(NamedTuple):
    """A value may be `null` or `{}`, so having one is not a matter of its truth."""

    value: Any


@dataclass(frozen=True)
class Finding:
    rule: Rule
    where: Where
    message: str
    """Markdown, in which all of a spec's text is inside code spans."""
    path: str = ""
    server: str = ""
    action: str | None = None
    witness: Witness | None = None
    facts: Any = None
    """What, beside its rule and its place, makes this change the one that it is."""
    keys: tuple[str, ...] = ()
    """The way to it in a spec, from the action, or else from the top."""
    place: Place | None = None
    id: str | None = None
    accepted: str | None = None
    """The reason that was given for accepting it."""

    @property
    def fails(self) -> bool:
        return self.rule.level in _FAILING and self.accepted is None
