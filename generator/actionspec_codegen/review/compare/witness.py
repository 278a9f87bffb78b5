"""A whole value that shows a gap: the validator accepts it on the left, and not on the right."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import lru_cache
from itertools import chain, islice, tee
from typing import Any

from actionspec.schema.samples.cases import Case, narrowed
from actionspec.schema.samples.values import Sampler

from ...findings import Witness
from .declared import UNDECLARED
from .gap import Gap, Step

_MAX_VALUES = 60
_MAX_CONTAINERS = 6
_MAX_TRIES = 400
_MAX_SHARED_CASES = 4
_CACHE_SIZE = 64


def find(gap: Gap, shows: Callable[[Any], bool], sampler: Sampler) -> Witness | None:
    found = filter(shows, islice(_values(gap, sampler), _MAX_TRIES))
    return next(map(Witness, found), None)


def is_certain(gap: Gap, sampler: Sampler) -> bool:
    """Whether the gap is real although it has no witness, as when no value fits around it.

    One field with a pattern too hard to sample must not let the removal of another pass.
    """
    if gap.keyword == UNDECLARED:
        return True
    around = [step.left for step in gap.route]
    if not gap.is_conclusive or any(case.excluded or case.unexpanded for case in around):
        return False
    if any(True for _ in _values(gap, sampler)):
        return False
    if gap.kind in ("field", "required", "variant") or (gap.kind == "type" and gap.left):
        return True
    return any(True for case in gap.subjects for _ in sampler.of(case))


def _values(gap: Gap, sampler: Sampler) -> Iterator[Any]:
    """Candidates: values for the gap's own place, each wrapped in containers along its route."""
    ends = chain(
        _one_fault(gap, sampler),
        (value for case in gap.subjects for value in islice(sampler.of(case), 1)),
        (
            value
            for inner in gap.details
            for value in islice(_values(inner, sampler), _MAX_CONTAINERS)
        ),
        (value for case in gap.subjects for value in islice(sampler.of(case), 1, _MAX_VALUES)),
    )
    # Each is made only as far as it is needed, and only once.
    containers = [tee(_containers(step, sampler), 1)[0] for step in gap.route]
    for end in ends:
        values = iter([end])
        for step, around in zip(reversed(gap.route), reversed(containers), strict=True):
            values = islice(_placed(values, step, around), _MAX_CONTAINERS)
        yield from values


def _placed(values: Iterator[Any], step: Step, containers: Iterator[Any]) -> Iterator[Any]:
    wholes = (_put(value, step.key, around) for value in values for around in copy(containers))
    return filter(step.left.accepts, wholes)


def _one_fault(gap: Gap, sampler: Sampler) -> Iterator[Any]:
    """An object that both sides accept, with the gap's field put in or taken out."""
    for around in (
        _fitting_both(*gap.holders, sampler) if gap.holders and gap.field is not None else ()
    ):
        if gap.kind == "required":
            yield {name: value for name, value in around.items() if name != gap.field}
        else:
            yield from (around | {gap.field: v} for v in islice(sampler.varied(gap.schemas[0]), 1))


# Every changed field of one object needs the same values around it.
@lru_cache(maxsize=_CACHE_SIZE)
def _smallest(case: Case, sampler: Sampler) -> list[Any]:
    return list(islice(sampler.of(case), 1))


@lru_cache(maxsize=_CACHE_SIZE)
def _fitting_both(left: Case, right: Case, sampler: Sampler) -> list[Any]:
    both = narrowed(left, right.parts, conditions=False)
    return [value for case in both[:_MAX_SHARED_CASES] for value in islice(sampler.of(case), 1)]


def _containers(step: Step, sampler: Sampler) -> Iterator[Any]:
    """Objects or lists to put a value in. Those that fit both sides add no fault, so come first."""
    if isinstance(step.key, str):
        yield from _fitting_both(step.left, step.right, sampler)
        yield from _smallest(step.left, sampler)
    room = {"required": [step.key]} if isinstance(step.key, str) else {"minItems": step.key + 1}
    yield from islice(sampler.of(step.left.also(room)), _MAX_CONTAINERS * 2)


def _put(value: Any, key: str | int, around: Any) -> Any:
    if isinstance(key, str):
        return around | {key: value}
    return [*around[:key], value, *around[key + 1 :]]
