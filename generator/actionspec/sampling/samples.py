"""Values that fit a schema: the same ones on every run, and each checked by the validator."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, combinations, islice
from typing import Any, TypeAlias

from ..schema.part import Part
from ..schema.walk import Schema
from ..text.jsontext import MAX_LEVELS, canonical
from .cases import Case, Parts, cases, distinct, narrowed
from .scalars import MAX_CHARACTERS, counted, numbers, strings

_TRIES = 200

_Inner: TypeAlias = Callable[[Parts], Iterator[Any]]
"""Gives the values for a field or an item, the smallest first."""


def samples(schema: Schema) -> Iterator[Any]:
    """The smallest value first, then each field, member, listed value and bound in turn.

    There may be none even though some value fits: a pattern can be too hard, or a value too large.
    """
    # Values share their parts while they are made, and a caller may change what it is given.
    return map(_copy, Sampler().varied((Part(schema),)))


class Sampler:
    """Makes values for schemas, and remembers them, so that a type costs the same at each use."""

    def __init__(self) -> None:
        self._cases: dict[Parts, list[Case]] = {}
        self._smallest: dict[Parts, Any] = {}
        self._none_within: dict[Parts, int] = {}

    def cases(self, parts: Parts) -> list[Case]:
        if parts not in self._cases:
            self._cases[parts] = cases(parts)
        return self._cases[parts]

    def varied(self, parts: Parts) -> Iterator[Any]:
        return distinct(self._varied(set(), parts))

    def of(self, case: Case) -> Iterator[Any]:
        """Values of one case, the smallest first."""
        return distinct(self._fitting(case, partial(self._varied, set())))

    def _varied(self, seen: set[Parts], parts: Parts) -> Iterator[Any]:
        yield from self._small(MAX_LEVELS, parts, others=False)
        if parts not in seen:
            seen.add(parts)
            for case in self.cases(parts):
                yield from self._fitting(case, partial(self._varied, seen))

    def _small(self, levels: int, parts: Parts, *, others: bool = True) -> Iterator[Any]:
        """The shallowest value, then those with no depth. Going level by level ends recursion."""
        if levels < 0:
            return
        while parts not in self._smallest and self._none_within.get(parts, -1) < levels:
            depth = self._none_within[parts] = self._none_within.get(parts, -1) + 1
            inner = partial(self._small, depth - 1)
            found = (v for case in self.cases(parts) for v in self._fitting(case, inner, _TRIES))
            for value in islice(found, 1):
                self._smallest.setdefault(parts, value)
        if parts in self._smallest:
            yield self._smallest[parts]
            for case in self.cases(parts) if others else ():
                yield from islice(self._fitting(case, partial(self._small, -1)), 8)

    def _fitting(self, case: Case, inner: _Inner, tries: int | None = None) -> Iterator[Any]:
        if case.values is not None:
            return iter(case.values)
        given = chain(case.stated("default"), *case.stated("examples"))
        made: Iterator[Any]
        if case.kind in ("string", "number"):
            made = strings(case) if case.kind == "string" else numbers(case)
        else:
            made = self._objects(case, inner) if case.kind == "object" else _arrays(case, inner)
        return filter(case.accepts, chain(islice(made, tries), given))

    def _objects(self, case: Case, inner: _Inner) -> Iterator[dict[str, Any]]:
        base = _firsts(case, list(case.required), inner)
        if len(base) < len(case.required):
            return
        if len(base) >= case.least:
            yield base
        optional = [name for name in case.names if name not in base]
        unnamed = list(islice(self.keys(case), min(case.least, 1000) + 3))
        extra = _firsts(case, optional + unnamed, inner)
        base |= dict(islice(extra.items(), max(0, case.least - len(base))))
        yield base
        yield base | {name: extra[name] for name in optional if name in extra}
        yield from (base | {name: value} for name, value in extra.items())
        for name in dict.fromkeys([*base, *optional, *unnamed[:1]]):
            yield from (base | {name: value} for value in islice(inner(case.field(name)), 1, None))
        if case.excluded or case.unopened:
            yield from (base | dict(pair) for pair in islice(combinations(extra.items(), 2), 50))

    def keys(self, case: Case) -> Iterator[str]:
        """Keys that an object does not name, but may allow."""
        rules = case.key_rules
        patterns = [p for patterns in case.stated("patternProperties") for p in patterns]
        sources = [Case("string").also({"pattern": pattern}) for pattern in patterns]
        sources += [Case("string")] if rules else []
        ruled = (
            key
            for source in sources
            for allowed in narrowed(source, rules)
            for key in islice(self.of(allowed), 1 if patterns else 20)
        )
        plain = (f"other{number or ''}" for number in range(len(case.names) + 1003))
        keys = distinct(chain(ruled, plain))
        return (key for key in keys if key not in case.names and key not in case.required)


def _firsts(case: Case, names: list[str], inner: _Inner) -> dict[str, Any]:
    return {name: value for name in names for value in islice(inner(case.field(name)), 1)}


def _arrays(case: Case, inner: _Inner) -> Iterator[list[Any]]:
    least, most = case.least, case.most
    if not least:
        yield []
    wanted = [part.at("contains") for part in case.parts if "contains" in part.schema]
    contained = [v for part in wanted for v in islice(inner((*case.item(case.prefix), part)), 1)]
    count = max([least, 1, *map(int, case.stated("minContains"))])
    base = _items(case, count, inner)
    if base is None:
        return
    yield base
    if contained:
        yield (contained * count)[: max(count, len(contained))]
        yield base + contained
    for index in range(case.prefix + 1):
        longer = _items(case, index + 1, inner) if index >= len(base) else base
        for value in inner(case.item(index)) if longer else ():
            yield [*(longer or [])[:index], value, *(longer or [])[index + 1 :]]
    yield base + base[-1:]
    for size in (
        count + 1,
        *([case.prefix + 2] if case.prefix else []),
        *([int(most)] if most <= 100 else []),
    ):
        yield _items(case, size, inner) or base


def _items(case: Case, count: int, inner: _Inner) -> list[Any] | None:
    if count > MAX_CHARACTERS:
        return None
    leading = min(count, case.prefix)
    items = [value for index in range(leading) for value in islice(inner(case.item(index)), 1)]
    rest = case.item(case.prefix)
    if any(case.stated("uniqueItems")):
        spare = (value for number in range(2, 2 * count + 2) for value in counted(number))
        more = (value for value in spare if all(part.accepts(value) for part in rest))
        items = list(islice(distinct(chain(items, inner(rest), more)), count))
    else:
        for value in islice(inner(rest), 1):
            if count * len(canonical(value)) <= MAX_CHARACTERS:
                items += [value] * (count - leading)
    return items if len(items) == count else None


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
