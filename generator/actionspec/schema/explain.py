"""Why a value does not fit a schema, so that a model can fix its call in one try.

The validator has already decided. It builds all of its errors before it gives the first, so the
schema is walked here, lazily, and the validator is asked about one place at a time.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, TypeAlias, TypedDict

from jsonschema_rs import ValidationError, ValidationErrorKind

from ..jsontext import cut
from ..redaction import MASK
from .costs import BacktrackBudget, matches, shared_budget
from .decimals import DECIMAL, broken_limit
from .messages import (
    FITS_SEVERAL,
    NOT_ALLOWED,
    TOO_COSTLY,
    TOO_LARGE,
    broken_decimal,
    broken_rule,
    one_of,
    rule,
    unknown_key,
    wrong_type,
)
from .node import SchemaNode
from .unions import discriminator_of, tags
from .walk import assertions, children, descendants, is_secret

MAX_ISSUES = 50
MAX_COUNTED = 10_000

_ITEMS_COMPARED = 100
_SECONDS_TO_EXPLAIN = 0.5
_LEFT_TO_THE_VALIDATOR = {"not", "contains", "unevaluatedItems", "unevaluatedProperties"}
_Path: TypeAlias = tuple[str | int, ...]
# A message is only put together if it is shown.
_Message: TypeAlias = Callable[[], str]
_Found: TypeAlias = Iterator[tuple[_Path, _Message]]


class Issue(TypedDict):
    """One thing that is wrong with a value, and the keys and indexes that lead to it."""

    path: list[str | int]
    message: str


class Reporter:
    """Explains why values do not fit one schema."""

    def __init__(self, root: SchemaNode) -> None:
        self._root = root
        self._flat = cache(_without_subschemas)

    def issues(self, value: Any) -> tuple[list[Issue], int]:
        """The first issues, and how many more there are, counted up to `MAX_COUNTED`."""
        with shared_budget() as budget:
            found = _Explainer(self._flat, budget).issues(self._root, value)
            shown = [
                Issue(path=[cut(s) if isinstance(s, str) else s for s in path], message=message())
                for path, message in islice(found, MAX_ISSUES)
            ]
            return shown, sum(1 for _ in islice(found, MAX_COUNTED))


def _without_subschemas(node: SchemaNode) -> SchemaNode:
    """Its keywords that have no subschema."""
    nested = {str(steps[0]) for steps, _ in children(node.schema)} | {"$ref", "$dynamicRef"}
    return SchemaNode({k: v for k, v in node.schema.items() if k not in nested})


class _Explainer:
    def __init__(self, flat: Callable[[SchemaNode], SchemaNode], budget: BacktrackBudget) -> None:
        self._flat, self._budget = flat, budget
        self._deadline = time.thread_time() + _SECONDS_TO_EXPLAIN

    def issues(self, root: SchemaNode, value: Any) -> _Found:
        explained = False
        for found in self._explain(root, value, ()):
            # Past the budget no text is matched, so a good one would be blamed with the bad.
            if self._budget.seconds <= 0:
                break
            explained = True
            yield found
        if not explained:
            yield (), lambda: TOO_COSTLY

    def _explain(self, node: SchemaNode, value: Any, path: _Path, optional: bool = False) -> _Found:
        if node.accepts(value):
            return
        if value is None and optional:
            yield path, lambda: "must not be null; leave the key out instead"
        elif value == "" and optional:
            for place, message in self._refused(node, value, path):
                yield place, partial(_or_left_out, message)
        else:
            yield from self._refused(node, value, path)

    def _refused(self, node: SchemaNode, value: Any, path: _Path) -> _Found:
        """For a value that is known not to fit. It always finds something."""
        secret = is_secret(node.schema)
        while node.target and assertions(node.schema).keys() == {"$ref"}:
            node = node.target
            secret = secret or is_secret(node.schema)
        # Each level of a deep value is validated again at every level above it.
        if isinstance(value, dict | list) and time.thread_time() > self._deadline:
            yield path, lambda: TOO_LARGE
            return
        explained = False
        for place, message in self._violations(node, value, path):
            explained = True
            yield (*path, *_public_steps(node, place[len(path) :])) if secret else place, message
        if not explained:
            yield path, partial(self._unexplained, node, value)

    def _unexplained(self, node: SchemaNode, value: Any) -> str:
        if self._budget.undecided:
            return TOO_COSTLY
        return broken_rule(next(node.validator.iter_errors(value)))

    def _violations(self, node: SchemaNode, value: Any, path: _Path) -> _Found:
        if node.refuses_all:
            yield path, lambda: NOT_ALLOWED
            return
        fitting = [member for member in node.alternatives if member.may_hold(value)]
        if not fitting or not node.may_hold(value):
            yield path, partial(wrong_type, node.alternatives if not fitting else [node], value)
            return
        if node.members and not any(member.accepts(value) for member in fitting):
            yield from self._in_union(fitting, value, path)
            if node.fields:
                # A whole input's merged fields only repeat those of its members.
                return
        if node.target:
            yield from self._explain(node.target, value, path)
        yield from self._own_rules(node, value, path)
        if isinstance(value, dict):
            yield from self._in_object(node, value, path)
        elif isinstance(value, list):
            yield from self._in_list(node, value, path)
        yield from self._in_combinations(node, value, path)
        if (others := _LEFT_TO_THE_VALIDATOR & node.schema.keys()) and not self._budget.undecided:
            others |= {"minContains", "maxContains"}
            errors = node.validator.iter_errors(value)
            yield from _described((e for e in errors if _first_keyword(e) in others), path)

    def _own_rules(self, node: SchemaNode, value: Any, path: _Path) -> _Found:
        flat = self._flat(node)
        limits = flat.schema.get(DECIMAL)
        if isinstance(limits, dict) and isinstance(value, str) and broken_limit(limits, value):
            yield path, partial(broken_decimal, limits, value)
            return
        undecided = self._budget.undecided
        for error in flat.validator.iter_errors(value):
            if error.kind.name == "required":
                yield (*path, error.kind.value), partial(_required, node, error.kind.value)
                continue
            if not isinstance(error.kind, ValidationErrorKind.Custom):
                yield from _described([error], path)
                continue
            keyword = error.kind.keyword
            gave_up = keyword == "pattern" and self._budget.undecided > undecided
            yield path, partial(rule, keyword, flat.schema[keyword], gave_up=gave_up)

    def _in_object(self, node: SchemaNode, value: dict[str, Any], path: _Path) -> _Found:
        schema = node.schema
        patterns = list(schema.get("patternProperties", ()))
        names = node.at("propertyNames") if "propertyNames" in schema else None
        for key, item in value.items():
            here = (*path, key)
            if names:
                for _, message in self._explain(names, key, here):
                    yield here, partial(_of_the_key, message)
            if any(matches(pattern, key) is None for pattern in patterns):
                yield here, lambda: TOO_COSTLY
                continue
            for inner in node.of_key(key):
                if inner.refuses_all and inner.pointer == node.pointer + "/additionalProperties":
                    yield here, partial(unknown_key, key, node.fields.keys(), patterns)
                else:
                    optional = key in node.fields and key not in node.required
                    yield from self._explain(inner, item, here, optional)
        for key in schema.get("dependentSchemas", ()):
            if key in value:
                yield from self._explain(node.at("dependentSchemas", key), value, path)

    def _in_list(self, node: SchemaNode, value: list[Any], path: _Path) -> _Found:
        first = len(node.schema.get("prefixItems", ()))
        for index, item in enumerate(value[:first]):
            yield from self._explain(node.at("prefixItems", index), item, (*path, index))
        if "items" in node.schema:
            items = node.at("items")
            for index, item in islice(enumerate(value), first, None):
                if not items.accepts(item):
                    yield from self._refused(items, item, (*path, index))

    def _in_combinations(self, node: SchemaNode, value: Any, path: _Path) -> _Found:
        schema = node.schema
        for conjunct in node.subschemas("allOf"):
            yield from self._explain(conjunct, value, path)
        if "if" in schema:
            branch = "then" if node.at("if").accepts(value) else "else"
            if branch in schema:
                yield from self._explain(node.at(branch), value, path)
        for keyword in ("anyOf", "oneOf"):
            forms = list(node.subschemas(keyword))
            if not forms or (keyword == "anyOf" and forms == node.members):
                continue
            fits = sum(form.accepts(value) for form in forms)
            if fits > 1 and keyword == "oneOf":
                yield path, lambda: FITS_SEVERAL
            elif not fits and forms != node.members:
                yield path, partial(self._either, forms, value)

    def _either(self, forms: list[SchemaNode], value: Any) -> str:
        """The first thing that each form has against the value."""
        reasons = []
        for form in forms:
            path, message = next(self._explain(form, value, ()))
            place = ".".join(cut(str(step)) for step in path)
            # Each form of a recursive type would list the forms again, at every level.
            again = path and isinstance(message, partial) and message.func == self._either
            reason = "must fit one of its forms" if again else message()
            reasons.append(f"`{place}` {reason}" if path else reason)
        return ", or ".join(dict.fromkeys(reasons))

    def _in_union(self, members: list[SchemaNode], value: Any, path: _Path) -> _Found:
        if (
            isinstance(value, dict)
            and len(members) > 1
            and (by := discriminator_of(members)) is not None
        ):
            tagged = [m for m in members if by in value and m.fields[by].accepts(value[by])]
            if not tagged:
                yield from self._untagged(members, by, value, path)
                return
            members = tagged
        if len(members) == 1:
            yield from self._refused(members[0], value, path)
        elif isinstance(value, dict | list):
            yield from self._refused(min(members, key=lambda m: _distance(m, value)), value, path)
        else:
            yield path, partial(self._either, members, value)

    def _untagged(
        self, members: list[SchemaNode], by: str, value: dict[str, Any], path: _Path
    ) -> _Found:
        """With no member picked, the problems that there would be whichever was meant."""
        listed = [tag for member in members for tag in tags(member, by)]
        start = "must be" if by in value else "is required, and must be"
        yield (*path, by), lambda: f"{start} {one_of(listed)}"
        for name in members[0].schema["required"]:
            missing = name != by and name not in value
            if missing and all(name in member.schema["required"] for member in members):
                yield (*path, name), lambda: "is required"
        if not all(m.rest and m.schema["additionalProperties"] is False for m in members):
            return
        allowed = list(dict.fromkeys(name for member in members for name in member.fields))
        for key, item in value.items():
            fields = [member.fields[key] for member in members if key in member.fields]
            if not fields:
                yield (*path, key), partial(unknown_key, key, allowed)
            elif key != by and all(field.schema == fields[0].schema for field in fields):
                yield from self._explain(fields[0], item, (*path, key))


def _distance(member: SchemaNode, value: dict[str, Any] | list[Any]) -> int:
    if isinstance(value, list):
        items = member.items
        return sum(not items.accepts(item) for item in value[:_ITEMS_COMPARED]) if items else 0
    distance = sum(name not in value for name in member.schema.get("required", ()))
    closed = member.schema.get("additionalProperties") is False
    for key, item in value.items():
        if closed and key not in member.fields:
            distance += 2
        elif inner := member.fields.get(key, member.rest):
            distance += not inner.accepts(item)
    return distance


def _public_steps(secret: SchemaNode, steps: _Path) -> _Path:
    """A path inside a secret, in which a key that the schema does not declare is part of it."""
    declared = {name for _, s in descendants(secret.schema) for name in s.get("properties", ())}
    return tuple(step if isinstance(step, int) or step in declared else MASK for step in steps)


def _required(node: SchemaNode, key: str) -> str:
    """An object that declares no field gives no clue of what to send."""
    field = node.fields.get(key)
    is_bare = field and all(m.types == {"object"} and not m.fields for m in field.alternatives)
    return (
        "is required, and may be {}" if field and is_bare and field.accepts({}) else "is required"
    )


def _or_left_out(message: _Message) -> str:
    return f"{message()}; if you have no value for it, leave the key out"


def _of_the_key(message: _Message) -> str:
    return f"is a key that {message()}"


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
            yield here, partial(broken_rule, error)
