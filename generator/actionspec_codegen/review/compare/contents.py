"""Compares the properties of two objects, and the items of two arrays."""

import math
from collections.abc import Iterator
from itertools import product

from actionspec.schema.node import Nodes, SchemaNode
from actionspec.schema.samples.cases import Case, other_keys
from actionspec.schema.samples.patterns import search

from ..paths import Wildcard
from .gap import Gap, Step, refusing
from .prover import Prover

_MAX_PATTERNS = 6
_STRING = SchemaNode({"type": "string"})


def of_arrays(prover: Prover, left: Case, right: Case) -> list[Gap]:
    last = max(left.prefix_length, right.prefix_length)
    return [
        gap.below(Step(left, right, Wildcard.ITEM if index == last else index, index))
        for index in range(last + 1)
        if index < left.max_size
        for gap in prover.inner(left.item(index), right.item(index))
    ]


def of_objects(prover: Prover, left: Case, right: Case) -> list[Gap]:
    listed = _listed_keys(prover, left)
    # A closed object lacks the other side's own fields, and a merged union may have thousands.
    theirs = {} if prover.max_keys(left) < math.inf else right.names
    names = {**left.names, **theirs, **dict.fromkeys(listed or ())}
    gaps = [gap for name in names for gap in _of_field(prover, left, right, name)]
    for name in right.required:
        if name not in left.required:
            without = left.but_not(SchemaNode({"required": [name]}))
            schemas = (left.field(name), right.field(name))
            gap = Gap(
                "required", field=name, schemas=schemas, subjects=(without,), holders=(left, right)
            )
            gaps += [] if prover.empty(without) else [gap]
    if listed is None and left.max_size > 0:
        gaps += _of_other_keys(prover, left, right)
    return gaps


def is_free_form(case: Case) -> bool:
    said = ("properties", "patternProperties", "required")
    rest = [part.schema for outer in case.parts for part in other_keys(outer)]
    return case.kind == "object" and not any(rest + [v for k in said for v in case.stated(k)])


def _of_field(prover: Prover, left: Case, right: Case, name: str) -> list[Gap]:
    ours, theirs = schemas = left.field(name), right.field(name)
    untouched = name in right.names and prover.same.each(ours, theirs)
    if untouched or not prover.cases(ours):
        return []
    if not prover.cases(theirs):
        given = left.also({"required": [name]})
        gap = Gap("field", field=name, schemas=schemas, subjects=(given,), holders=(left, right))
        return [] if prover.empty(given) else [gap]
    gaps = prover.inner(ours, theirs)
    optional = name not in left.required
    if refusing(gaps) and optional and prover.empty(left.also({"required": [name]})):
        return []
    if name not in left.names or name not in right.names:
        gaps = refusing(gaps)
    gaps = [gap.below(Step(left, right, name, name)) for gap in gaps]
    if name in left.names and name not in right.names:
        gaps.append(Gap("undeclared", field=name, schemas=schemas, holders=(left, right)))
    return gaps


def _of_other_keys(prover: Prover, left: Case, right: Case) -> list[Gap]:
    stated = left.stated("patternProperties") + right.stated("patternProperties")
    patterns = tuple(sorted({pattern for some in stated for pattern in some}))
    if len(patterns) > _MAX_PATTERNS:
        was, now = left.stated("patternProperties"), right.stated("patternProperties")
        return [Gap("limit", "patternProperties", was, now, subjects=(left,))]
    gaps: list[Gap] = []
    others = False
    for matched, example in _key_classes(patterns):
        ours, theirs = _under(left, matched), _under(right, matched)
        if prover.unsatisfiable(ours):
            continue
        others = True
        key = example if patterns else next(prover.sampler.keys(left), "other")
        if prover.cases(theirs):
            step = Step(left, right, Wildcard.VALUE, key)
            gaps += [gap.below(step) for gap in prover.inner(ours, theirs)]
        else:
            given = left.also({"required": [key]})
            gaps.append(Gap("limit", "additionalProperties", matched, False, subjects=(given,)))
    return gaps + (_of_key_names(prover, left, right) if others else [])


def _of_key_names(prover: Prover, left: Case, right: Case) -> list[Gap]:
    if not (theirs := right.key_rules):
        return []
    gaps = refusing(prover.inner((_STRING, *left.key_rules), theirs))
    keys = [k for gap in gaps for case in gap.subjects for k in prover.first(case, 3)]
    subjects = (*(left.also({"required": [key]}) for key in keys), left)
    was, now = (case.stated("propertyNames") or None for case in (left, right))
    return [Gap("limit", "propertyNames", was, now, subjects=subjects)] if gaps else []


def _listed_keys(prover: Prover, case: Case) -> list[str] | None:
    return prover.listed((_STRING, *rules)) if (rules := case.key_rules) else None


def _key_classes(patterns: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each set of these patterns that some key may match alone, with such a key."""
    for choice in product((False, True), repeat=len(patterns)):
        matched = tuple(pattern for pattern, on in zip(patterns, choice, strict=True) if on)
        avoided = tuple(pattern for pattern in patterns if pattern not in matched)
        found = search(matched, avoided, 0, float("inf")) if patterns else None
        if not found or found.text is not None or not found.exact:
            yield matched, (found.text if found else None) or ""


def _under(case: Case, matched: tuple[str, ...]) -> Nodes:
    found: list[SchemaNode] = []
    for part in case.parts:
        own = [p for p in matched if p in part.schema.get("patternProperties", ())]
        found += [part.at("patternProperties", pattern) for pattern in own] or other_keys(part)
    return tuple(found)
