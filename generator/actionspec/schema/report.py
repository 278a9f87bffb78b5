"""Why a value does not fit a schema, in words that let a model fix its call in one try.

The validator has already decided. Messages name paths and keys, and never a value that was sent.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypedDict

from jsonschema_rs import ValidationError

from ..jsontext import cut
from ..spelling import nearest
from .part import Part, json_type
from .validate import Validator, validator
from .walk import children

MAX_ISSUES = 50
MAX_COUNTED = 10_000

_MOST_LISTED = 50
_Path: TypeAlias = tuple[str | int, ...]
# A message is only put together if it is shown.
_Found: TypeAlias = Iterator[tuple[_Path, Callable[[], str]]]

_A = {"array": "an array", "integer": "an integer", "object": "an object", "null": "null"}
_RULES = {
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "minProperties": "must have at least {} keys",
    "maxProperties": "must have at most {} keys",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "multipleOf": "must be a multiple of {}",
    "pattern": "must match the pattern {}",
    "uniqueItems": "must not repeat an item",
    "falseSchema": "is not allowed here",
    "oneOfMultipleValid": "must fit exactly one of its forms, and fits several",
}
_FORMATS = {
    "date": "a date, such as 2026-01-31",
    "date-time": "a time with an offset and no leap second, such as 2026-01-31T09:30:00Z",
    "email": "an email address",
    "uri": "an absolute URI",
    "uuid": "a UUID",
}


class Issue(TypedDict):
    path: list[str | int]
    message: str


class Reporter:
    def __init__(self, root: Part) -> None:
        self._root = root
        self._own_rules: dict[Part, tuple[Validator, set[str]]] = {}

    def issues(self, value: Any) -> tuple[list[Issue], int]:
        """The first issues, and how many more there are, counted up to `MAX_COUNTED`."""
        found = self._explain(self._root, value, ())
        shown = [
            Issue(path=[cut(s) if isinstance(s, str) else s for s in path], message=message())
            for path, message in islice(found, MAX_ISSUES)
        ]
        return shown, sum(1 for _ in islice(found, MAX_COUNTED))

    def _explain(self, part: Part, value: Any, path: _Path, optional: bool = False) -> _Found:
        if part.accepts(value):
            return
        if value is None and optional:
            yield path, lambda: "must not be null; leave the key out instead"
            return
        explained = False
        for found in self._misfits(part, value, path):
            explained = True
            yield found
        if not explained:
            yield from _described(part.validator.iter_errors(value), path)

    def _misfits(self, part: Part, value: Any, path: _Path) -> _Found:
        fitting = [member for member in part.alternatives if _may_hold(member, value)]
        if not fitting or not _may_hold(part, value):
            yield path, partial(_wrong_type, part.alternatives if not fitting else [part], value)
            return
        if part.members and not any(member.accepts(value) for member in fitting):
            yield from self._in_union(fitting, value, path)
            return
        if part.target:
            yield from self._explain(part.target, value, path)
        own, intricate = self._rules_of(part)
        yield from _described(own.iter_errors(value), path)
        if isinstance(value, dict):
            yield from self._in_object(part, value, path)
        elif isinstance(value, list) and part.items:
            for index, item in enumerate(value):
                if not part.items.accepts(item):
                    yield from self._explain(part.items, item, (*path, index))
        if intricate:
            errors = part.validator.iter_errors(value)
            yield from _described((e for e in errors if _first_keyword(e) in intricate), path)

    def _rules_of(self, part: Part) -> tuple[Validator, set[str]]:
        """A validator of the keywords without subschemas; and the keywords that we do not enter."""
        if part not in self._own_rules:
            nested = {str(steps[0]) for steps, _ in children(part.schema)}
            skipped = nested | {"$ref", "$dynamicRef"}
            entered = {"properties", "$defs", "definitions"}
            entered |= {"items"} if part.items else set()
            entered |= {"additionalProperties"} if part.rest else set()
            own = validator({k: v for k, v in part.schema.items() if k not in skipped})
            self._own_rules[part] = own, nested - entered
        return self._own_rules[part]

    def _in_object(self, part: Part, value: dict[str, Any], path: _Path) -> _Found:
        required = part.schema.get("required", ())
        for key, item in value.items():
            if field := part.fields.get(key):
                yield from self._explain(field, item, (*path, key), key not in required)
            elif part.rest and part.schema["additionalProperties"] is False:
                yield (*path, key), partial(_unknown_key, key, list(part.fields))
            elif part.rest:
                yield from self._explain(part.rest, item, (*path, key))

    def _in_union(self, members: list[Part], value: Any, path: _Path) -> _Found:
        if isinstance(value, dict) and len(members) > 1:
            if (by := _discriminator(members)) is not None:
                tagged = [m for m in members if by in value and m.fields[by].accepts(value[by])]
                if not tagged:
                    tags = [tag for member in members for tag in _constants(member.fields[by])]
                    start = "must be" if by in value else "is required, and must be"
                    yield (*path, by), lambda: f"{start} {_one_of(tags)}"
                    return
                members = tagged
            members = [min(members, key=lambda member: _distance(member, value))]
        if len(members) == 1 or isinstance(value, list):
            yield from self._explain(members[0], value, path)
        else:
            reasons = [next(self._explain(member, value, path))[1] for member in members]
            yield path, lambda: ", or ".join(dict.fromkeys(reason() for reason in reasons))


def _may_hold(part: Part, value: Any) -> bool:
    kind = json_type(value)
    if kind == "number" and value.is_integer():
        kind = "integer"
    return not part.types or kind in part.types or (kind == "integer" and "number" in part.types)


def _constants(field: Part) -> list[Any]:
    return field.alternatives[0].constants or [] if len(field.alternatives) == 1 else []


def _discriminator(members: list[Part]) -> str | None:
    """The field that every member requires, with values that no two share."""
    for name in members[0].fields:
        if all(name in m.fields and name in m.schema.get("required", ()) for m in members):
            tags = [_constants(member.fields[name]) for member in members]
            spelled = [json.dumps(tag) for own in tags for tag in own]
            if all(tags) and len(set(spelled)) == len(spelled):
                return name
    return None


def _distance(member: Part, value: dict[str, Any]) -> int:
    missing = sum(name not in value for name in member.schema.get("required", ()))
    fields = member.fields
    return missing + sum(
        2 if k not in fields else not fields[k].accepts(v) for k, v in value.items()
    )


def _wrong_type(members: list[Part], value: Any) -> str:
    types = list(dict.fromkeys(kind for member in members for kind in sorted(member.types)))
    if isinstance(value, str):
        for opening, kind in (("{", "object"), ("[", "array")):
            if kind in types and value.lstrip().startswith(opening):
                return f"must be {_a(kind)}: send the {kind} itself, not a string of JSON"
    if all(member.constants for member in members):
        return "must be " + _one_of([c for member in members for c in member.constants or ()])
    return f"must be {' or '.join(map(_a, types))}, not {_a(json_type(value))}"


def _unknown_key(key: str, allowed: list[str]) -> str:
    if not allowed:
        return "is an unknown key; no keys are allowed here"
    guess = nearest(key, allowed)
    start = f"is an unknown key; did you mean `{guess}`? The" if guess else "is an unknown key; the"
    return f"{start} keys allowed here: {_listed(allowed)}"


def _first_keyword(error: ValidationError) -> str | int | None:
    return next((step for step in error.evaluation_path if step != "$ref"), None)


def _described(errors: Iterable[ValidationError], path: _Path) -> _Found:
    for error in errors:
        here, kind = (*path, *error.instance_path), error.kind
        if kind.name == "required":
            yield (*here, kind.value), lambda: "is required"
        elif kind.name in ("additionalProperties", "unevaluatedProperties"):
            yield from (((*here, key), lambda: "is an unknown key") for key in kind.value)
        else:
            yield here, partial(_describe, error)


def _describe(error: ValidationError) -> str:
    name, detail = error.kind.name, error.kind.value
    if name in _RULES:
        return _RULES[name].format(detail)
    if name in ("enum", "const"):
        return "must be " + _one_of(detail if name == "enum" else [detail])
    if name == "type":
        return "must be " + " or ".join(map(_a, detail))
    if name == "format":
        return "must be " + _FORMATS.get(detail, f"in the format {detail}")
    keyword = error.schema_path[-1] if error.schema_path else name
    return f"does not fit the schema's `{keyword}` rule"


def _a(kind: str) -> str:
    return _A.get(kind, f"a {kind}")


def _one_of(values: Sequence[Any]) -> str:
    listed = _listed(
        [json.dumps(v, ensure_ascii=False) for v in values[:_MOST_LISTED]], len(values)
    )
    return listed if len(values) == 1 else f"one of {listed}"


def _listed(words: Sequence[str], total: int = 0) -> str:
    more = (total or len(words)) - _MOST_LISTED
    return ", ".join(words[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
