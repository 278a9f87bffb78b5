"""The findings of `diff` and `lint`, and their rules."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from .diagnostics import Place

Level: TypeAlias = Literal["breaking", "security", "caution", "safe", "error", "warning", "note"]
Where: TypeAlias = Literal["input", "output", "errors", "access", "action", "settings"]

WORST_FIRST = ("breaking", "security", "error", "warning", "caution", "safe", "note")
FAILING = frozenset({"breaking", "security", "error", "warning"})


class ReviewError(Exception):
    """Why there is nothing to review, in a sentence that says what to do."""


class Rule(NamedTuple):
    """A kind of finding. Users name it by its id, which therefore never changes."""

    id: str
    level: Level


class Witness(NamedTuple):
    """A value that one side accepts and the other refuses. It is wrapped since it may be null."""

    value: Any


@dataclass(frozen=True)
class Finding:
    """What one rule says of one place. A report shows findings with the same cause as one."""

    rule: Rule
    where: Where
    message: str
    """Markdown, in which all of a spec's text is inside code spans."""
    path: str = ""
    keyword: str = ""
    """The schema keyword or spec key that changed, if it is one."""
    server: str = ""
    action: str | None = None
    witness: Witness | None = None
    facts: Any = None
    """JSON that tells this change from any other of the same rule at the same place."""
    cause: Any = None
    """JSON that is equal for the same edit wherever it shows. By default, the message."""
    detail: str = ""
    """The part of the message that may differ between findings with the same cause."""
    keys: tuple[str, ...] = ()
    """Its path in a spec, from the action if it has one, or else from the top."""
    place: Place | None = None
    id: str | None = None
    accepted: str | None = None
    """The reason that was given for accepting it."""
    existing: bool = False
    """Whether lint finds it in the commit of `--against` as well."""
