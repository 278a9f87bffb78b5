"""Another system's JSON as an action's success: omitted, trimmed, fitted and selected."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .. import jsontext
from ..contract.upstreams import ADDED, FIELDS, NOTES
from ..errors import InvalidInput
from ..redaction import MASK, Matcher
from ..schema import paths
from ..schema.explain import Reporter
from ..schema.lenient import DROPPED, Change, Steps, fitted
from ..schema.node import SchemaNode, json_type
from ..schema.numbers import ExactTrimmer, Literals
from ..schema.redact import schema_literals
from ..schema.walk import Schema
from ..spelling import nearest, words

MAX_NOTES = 50
MAX_TRIMMED_PATHS = 300
MISFIT = "sent an answer that does not fit this action's result"

_NAMES = {"object": "an object", "array": "a list", "integer": "an integer", "null": "null"}
_NAMES |= {kind: f"a {kind}" for kind in ("string", "number", "boolean")}
_PAGING = re.compile(
    r"\b(next|cursors?|continu(e|ation)|marker|more|truncated|paging|pagination|scroll id|is last"
    r"|page (token|info)|last (evaluated|id|page))\b|\b(after|bookmark)$"
)


class DoesNotFit(Exception):
    """No success can be made of an answer. The message says where it breaks the schema."""


@dataclass
class RawResult:
    """What was read from an answer, before it is held to the success."""

    value: Any
    literals: Literals = field(default_factory=Literals)
    beside_body: Collection[str] = ()
    """Its keys that come from elsewhere, such as headers, and so show nothing of the body's fit."""


class ResultShaper:
    """Makes successes of one action's answers."""

    def __init__(
        self, success: Schema, *, read_only: bool, omit: Iterable[str] = (), lenient: bool = False
    ) -> None:
        self.success = SchemaNode(success)
        self._read_only, self._lenient = read_only, lenient
        self._omit = frozenset(omit)
        self._takes_notes = lenient and any(
            NOTES in holder.fields and ADDED in holder.fields[NOTES].schema
            for holder in paths.holders([self.success])
        )

    def check_fields(self, fields: Sequence[str]) -> None:
        """Raises InvalidInput for a path of `_fields` that no result can have."""
        issues = []
        for index, path in enumerate(fields):
            if unknown := paths.first_unknown(self.success, path):
                start, names = unknown
                known = [start + name for name in names if name != NOTES]
                advice = f"; use {jsontext.cut(', '.join(known))}" if known else ""
                if guess := nearest(path, known):
                    advice = f"; did you mean `{guess}`?"
                issues.append({"path": [FIELDS, index], "message": f"is not in the result{advice}"})
        if issues:
            raise InvalidInput(issues)

    def shape(
        self, raw: RawResult, redact: Callable[[str], str], fields: Iterable[str] = ()
    ) -> Any:
        """JSON that fits the success. Raises DoesNotFit.

        `redact` masks the secrets in a text that a note quotes. `fields` is the call's `_fields`.
        """
        value = paths.omitted(raw.value, self._omit) if self._omit else raw.value
        result, changes = self._fit(value, raw)
        if wanted := frozenset(fields):
            # Without its way to the next page, a first page would pass for the whole list.
            wanted = wanted.union(_paging_paths(value, ()))
            result = paths.selected(self.success, result, wanted)
            changes = [each for each in changes if paths.overlaps(wanted, _path(each.steps))]
        if changes and self._takes_notes and _has_object(result):
            return _with_notes(result, list(_notes(changes, redact)))
        return result

    def with_note(self, note: str, beside_body: dict[str, Any]) -> dict[str, Any] | None:
        """The success of a lenient write whose answer has no body of use, if it can have one."""
        if self._read_only or not self._takes_notes:
            return None
        result, _ = fitted(self.success, paths.omitted(beside_body, self._omit), Literals())
        return result | {NOTES: [note]} if isinstance(result, dict) else None

    def with_masks_noted(self, result: Any, credentials: Matcher) -> Any:
        """A success, with a note for each place where the pipeline will mask a credential."""
        if not (self._takes_notes and credentials.texts and _has_object(result)):
            return result
        clean = credentials.redact_json(result, jsontext.dumps(result), self._literals)
        notes = list(_notes(_masks(result, clean, ()), credentials.redact))
        return _with_notes(result, notes) if notes else result

    @cached_property
    def _literals(self) -> set[Any]:
        return schema_literals(self.success)

    def _fit(self, value: Any, raw: RawResult) -> tuple[Any, Sequence[Change]]:
        # Only we write notes, so that a reader can trust them.
        if self._takes_notes and any(NOTES in each for each in _objects(value)):
            result, changes = self._fit(paths.omitted(value, frozenset([NOTES])), raw)
            return result, [*changes, Change((NOTES,), "trimmed", None)]
        if not raw.literals.has_false_integer and self.success.accepts(value):
            return value, ()
        if self._lenient:
            result, changes = fitted(self.success, value, raw.literals)
            has_place = self._takes_notes and _has_object(result)
            if result is not DROPPED and (has_place or all(c.kind != "dropped" for c in changes)):
                if self._read_only and not _is_anything_left(value, changes, raw.beside_body):
                    raise DoesNotFit("Nothing of it fits. " + " ".join(_notes(changes, str)))
                return result, changes
        result = ExactTrimmer(raw.literals).rewrite((self.success,), value)
        if not self.success.accepts(result):
            raise DoesNotFit(describe_issues(self.success, result))
        return result, ()


def describe_issues(schema: SchemaNode, value: Any) -> str:
    """The first places where a value breaks its schema, for the log."""
    issues, _ = Reporter(schema).issues(value)
    return "; ".join(f"{jsontext.dumps(issue['path'])} {issue['message']}" for issue in issues[:5])


def names_paging(path: str) -> bool:
    """Whether a path is named like `next`, `has_more` or `meta.cursor`."""
    return _PAGING.search(" ".join(words(path)).lower()) is not None


def _paging_paths(value: Any, steps: Steps) -> Iterator[str]:
    """The paths outside lists that may lead to the next page, or say whether there is one."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _paging_paths(item, (*steps, key))
    elif isinstance(value, list):
        if any("next" in (link.get("rel"), link.get("relation")) for link in _objects(value)):
            yield _path(steps)
    elif names_paging(path := _path(steps)):
        yield path


def _masks(value: Any, clean: Any, steps: Steps) -> Iterator[Change]:
    if clean is value or clean == value:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _masks(item, clean[index], (*steps, index))
    elif isinstance(value, dict) and value.keys() == clean.keys():
        for key, item in value.items():
            yield from _masks(item, clean[key], (*steps, key))
    else:
        yield Change(steps, "masked", value)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """The value if it is an object, or else the objects in its lists."""
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _has_object(value: Any) -> bool:
    return next(_objects(value), None) is not None


def _with_notes(value: Any, notes: list[str]) -> Any:
    """A list has no place of its own for notes, so its first object holds them all."""
    if isinstance(value, dict):
        return value | {NOTES: [*value.get(NOTES, ()), *notes]}
    first = next(index for index, item in enumerate(value) if _has_object(item))
    return [*value[:first], _with_notes(value[first], notes), *value[first + 1 :]]


def _is_anything_left(value: Any, changes: Sequence[Change], ignored: Collection[str]) -> bool:
    lost = {change.steps for change in changes if change.kind != "converted"}
    if not lost:
        return True
    lost.update((key,) for key in ignored)

    def is_left(part: Any, steps: Steps) -> bool:
        if steps in lost:
            return False
        if not (part and isinstance(part, dict | list)):
            return True
        entries = part.items() if isinstance(part, dict) else enumerate(part)
        return any(is_left(item, (*steps, key)) for key, item in entries)

    return is_left(value, ())


def _path(steps: Steps) -> str:
    return ".".join([step for step in steps if isinstance(step, str)])


def _notes(changes: Iterable[Change], redact: Callable[[str], str]) -> Iterator[str]:
    """A sentence for each path and type, however many items of a list share it."""

    def quote(text: str) -> str:
        return jsontext.cut(redact(text))

    trimmed: dict[str, None] = {}
    alike: dict[tuple[str, str, str], list[Change]] = {}
    for change in changes:
        if change.kind == "trimmed":
            trimmed[_path(change.steps)] = None
        else:
            key = _path(change.steps), change.kind, json_type(change.found)
            alike.setdefault(key, []).append(change)
    for group in list(alike.values())[:MAX_NOTES]:
        yield _note(group[0], len(group), quote)
    if len(alike) > MAX_NOTES:
        yield f"Values at {len(alike) - MAX_NOTES} more paths were changed or left out."
    if trimmed:
        listed = ", ".join(f"`{quote(path)}`" for path in list(trimmed)[:MAX_TRIMMED_PATHS])
        more = len(trimmed) - MAX_TRIMMED_PATHS
        yield f"Undeclared keys were left out: {listed}{f', and {more} more' if more > 0 else ''}."


def _note(change: Change, count: int, quote: Callable[[str], str]) -> str:
    path, kind = _path(change.steps), json_type(change.found)
    subject = f"`{quote(path)}`" if path else "The answer"
    if any(isinstance(step, int) for step in change.steps):
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in change.steps)
        others = f" and {count - 1} more" if count > 1 else ""
        subject += f" (at `{quote(place.removeprefix('.'))}`{others})"
    if change.kind == "masked":
        return f"{subject} held one of this server's credentials, which was replaced by `{MASK}`."
    types = change.wanted - {"integer"} if "number" in change.wanted else change.wanted
    wanted = " or ".join(name for each, name in _NAMES.items() if each in types)
    if change.kind == "converted":
        return f"{subject} was {_NAMES[kind]}, and was converted to {wanted}."
    problem = " that breaks its schema" if kind in change.wanted else f", not {wanted}"
    is_shown = change.is_open and change.found is not None
    value = f" It was {quote(jsontext.dumps(change.found))}." if is_shown else ""
    return f"{subject} was {_NAMES[kind]}{problem}, and was left out.{value}"
