"""Values that fit a schema: the same ones on every run, and each checked by the validator."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, combinations, islice
from typing import Any, TypeAlias

from ...jsontext import MAX_LEVELS, canonical
from ..node import Nodes, SchemaNode
from ..walk import Schema
from .cases import Case, cases, distinct, narrowed
from .scalars import MAX_CHARACTERS, nth_values, numbers, strings

_TRIES = 200
_LONGEST_LIST = 100

_Inner: TypeAlias = Callable[[Nodes], Iterator[Any]]
"""Gives the values for a field or an item, the smallest first."""


def samples(schema: Schema) -> Iterator[Any]:
    """The smallest value first, then each field, member, listed value and bound in turn.

    There may be none even though some value fits: a pattern can be too hard, or a value too large.
    """
    # Values share their parts while they are made, and a caller may change what it is given.
    return map(_copy, Sampler().varied((SchemaNode(schema),)))


class Sampler:
    """Makes values for schemas, and remembers them, so that a type costs the same at each use."""

    def __init__(self) -> None:
        self._cases: dict[Nodes, list[Case]] = {}
        self._smallest: dict[Nodes, Any] = {}
        self._none_within: dict[Nodes, int] = {}

    def cases(self, parts: Nodes) -> list[Case]:
        if parts not in self._cases:
            self._cases[parts] = cases(parts)
        return self._cases[parts]

    def varied(self, parts: Nodes) -> Iterator[Any]:
        """Values that fit all of `parts`: the smallest, and then those of each case."""
        return distinct(self._varied(set(), parts))

    def of(self, case: Case) -> Iterator[Any]:
        """Values of one case, the smallest first."""
        return distinct(self._fitting(case, partial(self._varied, set())))

    def _varied(self, seen: set[Nodes], parts: Nodes) -> Iterator[Any]:
        yield from self._small(MAX_LEVELS, parts, others=False)
        if parts not in seen:
            seen.add(parts)
            for case in self.cases(parts):
                yield from self._fitting(case, partial(self._varied, seen))

    def _small(self, levels: int, parts: Nodes, *, others: bool = True) -> Iterator[Any]:
        """The least nested value within `levels` and then, with `others`, some that hold nothing.

        Allowing one more level at a time finds a finite value for a type that holds itself.
        """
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
        """The required fields alone, then with optional ones, then with each field varied."""
        base = _first_values(case, list(case.required), inner)
        if len(base) < len(case.required):
            return
        if len(base) >= case.min_size:
            yield base
        optional = [name for name in case.names if name not in base]
        unnamed = list(islice(self.keys(case), min(case.min_size, 1000) + 3))
        extra = _first_values(case, optional + unnamed, inner)
        base |= dict(islice(extra.items(), max(0, case.min_size - len(base))))
        yield base
        yield base | {name: extra[name] for name in optional if name in extra}
        yield from (base | {name: value} for name, value in extra.items())
        for name in dict.fromkeys([*base, *optional, *unnamed[:1]]):
            yield from (base | {name: value} for value in islice(inner(case.field(name)), 1, None))
        if case.excluded or case.unexpanded:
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


def _first_values(case: Case, names: list[str], inner: _Inner) -> dict[str, Any]:
    return {name: value for name in names for value in islice(inner(case.field(name)), 1)}


def _arrays(case: Case, inner: _Inner) -> Iterator[list[Any]]:
    """The shortest lists, then those with one item varied, then longer ones."""
    if not case.min_size:
        yield []
    rest = case.item(case.prefix_length)
    wanted = [node.at("contains") for node in case.parts if "contains" in node.schema]
    contained = [value for node in wanted for value in islice(inner((*rest, node)), 1)]
    count = max([case.min_size, 1, *map(int, case.stated("minContains"))])
    base = _items(case, count, inner)
    if base is None:
        return
    yield base
    if contained:
        yield (contained * count)[: max(count, len(contained))]
        yield base + contained
    yield from _with_one_item_varied(case, base, inner)
    yield base + base[-1:]
    sizes = [count + 1]
    if case.prefix_length:
        sizes.append(case.prefix_length + 2)
    if case.max_size <= _LONGEST_LIST:
        sizes.append(int(case.max_size))
    for size in sizes:
        yield _items(case, size, inner) or base


def _with_one_item_varied(case: Case, base: list[Any], inner: _Inner) -> Iterator[list[Any]]:
    for index in range(case.prefix_length + 1):
        if items := base if index < len(base) else _items(case, index + 1, inner):
            for value in inner(case.item(index)):
                yield [*items[:index], value, *items[index + 1 :]]


def _items(case: Case, count: int, inner: _Inner) -> list[Any] | None:
    """A list of this many of the smallest items, or None if none can be made."""
    if count > MAX_CHARACTERS:
        return None
    leading = min(count, case.prefix_length)
    items = [value for index in range(leading) for value in islice(inner(case.item(index)), 1)]
    rest = case.item(case.prefix_length)
    if any(case.stated("uniqueItems")):
        spare = (value for number in range(2, 2 * count + 2) for value in nth_values(number))
        more = (value for value in spare if all(node.accepts(value) for node in rest))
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
