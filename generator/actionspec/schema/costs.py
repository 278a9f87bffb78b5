"""The keywords that a crafted value could make slow, in forms whose cost is bounded.

The validator's own `uniqueItems` and `enum` compare large numbers pair by pair. Its patterns run
in linear time, except those with a lookaround or a backreference, which backtrack. It still does
all the matching here; what is added is a budget that the texts of one request share.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jsonschema_rs

from ..jsontext import canonical
from . import patterns
from .validate import matcher
from .walk import Schema, descendants

BUDGET_SECONDS = 0.25
"""The CPU time that backtracking may take for one request, beyond what its size allows."""

_SECONDS_A_CHARACTER = 2e-7
_SECONDS_A_TEXT = 5e-6
_MAX_STEPS = 2**20
# A step may scan the whole text and cannot be interrupted, so a long text gets fewer of them.
_MAX_CHARACTERS_SCANNED = 2**28
_MAX_NUMBERS_COMPARED = 8


@dataclass(slots=True)
class BacktrackBudget:
    """What is left of one request's time for backtracking."""

    seconds: float = BUDGET_SECONDS
    undecided: int = 0
    """How many texts were given up on, so that neither a match nor a miss is known."""


_budget: ContextVar[BacktrackBudget | None] = ContextVar("budget", default=None)


@contextmanager
def shared_budget() -> Iterator[BacktrackBudget]:
    """Makes every check inside share a budget, which is the enclosing one if there is one."""
    budget = _budget.get() or BacktrackBudget()
    outer = _budget.set(budget)
    try:
        yield budget
    finally:
        _budget.reset(outer)


class Bounds:
    """What one schema needs in order to validate any value at a bounded cost."""

    def __init__(self, root: Schema) -> None:
        self.keywords: dict[str, Any] = {}
        """To give to the validator, in place of its own keywords of these names."""
        self._key_patterns: set[str] = set()
        for _, schema in descendants(root):
            if schema.get("uniqueItems"):
                self.keywords["uniqueItems"] = _UniqueItems
            if sum(type(v) in (int, float) for v in schema.get("enum", ())) > _MAX_NUMBERS_COMPARED:
                self.keywords["enum"] = _Enum
            if "pattern" in schema and patterns.backtracks(schema["pattern"]):
                self.keywords["pattern"] = _Pattern
            self._key_patterns.update(
                filter(patterns.backtracks, schema.get("patternProperties", ()))
            )
        self.backtracks = "pattern" in self.keywords or bool(self._key_patterns)

    def around(self, is_valid: Callable[[Any], bool]) -> Callable[[Any], bool]:
        """A check that refuses any value with a text that was given up on, even under `not`."""
        if not self.backtracks:
            return is_valid

        def within_budget(value: Any) -> bool:
            with shared_budget() as budget:
                before = budget.undecided
                # `patternProperties` cannot be replaced, so its keys are tried out beforehand.
                for key in _keys(value) if self._key_patterns else ():
                    for pattern in self._key_patterns:
                        if matches(pattern, key) is None:
                            return False
                return is_valid(value) and budget.undecided == before

        return within_budget


def matches(pattern: str, text: str) -> bool | None:
    """Whether the text has a match for the pattern, or None if finding out would cost too much."""
    if not patterns.backtracks(pattern):
        return matcher(pattern)(text)
    budget = _budget.get() or BacktrackBudget()
    steps = min(_MAX_STEPS, _MAX_CHARACTERS_SCANNED >> len(text).bit_length())
    verdict = None
    if budget.seconds > 0 and (steps >= len(text) or not patterns.rescans(pattern)):
        validate = _limited(pattern, max(steps, 1))
        started = time.thread_time()
        try:
            validate(text)
            verdict = True
        except jsonschema_rs.ValidationError as error:
            missed = isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Pattern)
            verdict = False if missed else None
        allowance = _SECONDS_A_TEXT + _SECONDS_A_CHARACTER * len(text)
        budget.seconds += allowance - (time.thread_time() - started)
    budget.undecided += verdict is None
    return verdict


@lru_cache(maxsize=1024)
def _limited(pattern: str, steps: int) -> Callable[[str], None]:
    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=steps)
    return jsonschema_rs.Draft202012Validator(
        {"pattern": pattern}, pattern_options=options
    ).validate


def _keys(value: Any) -> Iterator[str]:
    waiting = [value]
    for item in waiting:
        if isinstance(item, dict):
            yield from item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item


class _Keyword:
    """The validator's interface for a keyword. A failure's message is the caller's issue."""

    def __init__(self, parent_schema: Schema, value: Any, schema_path: list[str | int]) -> None:
        self.stated = value


class _UniqueItems(_Keyword):
    def validate(self, instance: Any) -> None:
        if self.stated and isinstance(instance, list):
            seen: set[str] = set()
            for item in instance:
                if (text := canonical(item)) in seen:
                    raise ValueError
                seen.add(text)


class _Enum(_Keyword):
    def __init__(self, parent_schema: Schema, value: Any, schema_path: list[str | int]) -> None:
        self._listed = frozenset(map(canonical, value))
        self._kinds = {type(listed) for listed in value}

    def validate(self, instance: Any) -> None:
        other_kind = isinstance(instance, dict | list) and type(instance) not in self._kinds
        if other_kind or canonical(instance) not in self._listed:
            raise ValueError


class _Pattern(_Keyword):
    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self.stated, instance):
            raise ValueError
