"""Compares conditional keywords: `not`, `if`, dependent keys, `contains` and `unevaluated…`."""

from collections.abc import Iterator
from dataclasses import replace

from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import Case, dependent, narrowed, other_keys
from actionspec.schema.walk import SAME_VALUE, assertions

from ...quoting import code
from .gap import Condition, Gap, refusing
from .identity import without_annotations
from .prover import Prover

_OPAQUE_KEYWORDS = {
    "object": ("unevaluatedProperties", "dependencies"),
    "array": ("unevaluatedItems", "contains"),
}
_EVALUATE_ITEMS = {*SAME_VALUE, "$ref", "contains", "items"}


def unmet(prover: Prover, left: Case, right: Case) -> list[Gap]:
    """A gap for each such demand of `right` that `left` is not proved to meet."""
    gaps: list[Gap] = []
    for part in right.excluded:
        if not _forbids_a_field(part, left) and not any(
            prover.same(p, part) for p in left.excluded
        ):
            both = tuple(case for case in narrowed(left, (part,)) if not prover.empty(case))
            rule = without_annotations(part.schema)
            overlap = part.pointer.split("/")[-2:-1] == ["oneOf"]
            gaps += (
                [Gap("limit", "not", None, rule, subjects=both, overlap=overlap)] if both else []
            )
    for part, keyword in [*dict.fromkeys(right.unexpanded), *_opaque_keywords(right)]:
        if keyword in ("if", "dependentSchemas", "dependentRequired"):
            gaps += _conditional(prover, left, part, keyword)
        elif not any(_implies_keyword(prover, ours, part, keyword) for ours in left.parts):
            was = next(
                (_keyword_value(p, keyword) for p in left.parts if keyword in p.schema), None
            )
            broken = left.but_not(part)
            gaps.append(
                Gap("limit", keyword, was, _keyword_value(part, keyword), subjects=(broken,))
            )
    return gaps


def _forbids_a_field(excluded: SchemaNode, left: Case) -> bool:
    """Whether it only rules out a field, which the comparison of that field reports."""
    return any(assertions(excluded.schema) == {"required": [name]} for name in left.names)


def _conditional(prover: Prover, left: Case, part: SchemaNode, keyword: str) -> list[Gap]:
    if any(prover.same(ours, part) for ours in left.parts):
        return []
    return [
        replace(gap, when=(label, *gap.when))
        for label, found, demand in _outcomes(left, part, keyword)
        for case in found
        if not prover.empty(case)
        for gap in refusing(prover.within([case], (demand,)))
    ]


def _outcomes(
    left: Case, part: SchemaNode, keyword: str
) -> Iterator[tuple[Condition, list[Case], SchemaNode]]:
    """Each side of a condition: its name, the left's values there, and what they must fit."""
    if keyword != "if":
        for name in part.schema[keyword]:
            given = [left.also({"required": [name]})]
            yield Condition(code(name), "is given"), given, dependent(part, keyword, name)
        return
    test = part.at("if")
    if "then" in part.schema:
        yield Condition("its `if`", "holds"), narrowed(left, (test,)), part.at("then")
    if "else" in part.schema:
        yield Condition("its `if`", "fails"), [left.but_not(test)], part.at("else")


def _opaque_keywords(case: Case) -> Iterator[tuple[SchemaNode, str]]:
    for part in case.parts:
        for keyword in _OPAQUE_KEYWORDS.get(case.kind, ()):
            if keyword in part.schema and not _adds_nothing(part, keyword):
                yield part, keyword


def _adds_nothing(part: SchemaNode, keyword: str) -> bool:
    """Whether an `unevaluated…` keyword refuses no value that the other comparisons let pass."""
    if not keyword.startswith("unevaluated"):
        return False
    if not assertions(part.at(keyword).schema):
        return True
    # `items` leaves no item unevaluated, and `contents` compares the rule for other keys.
    return "items" in part.schema if keyword == "unevaluatedItems" else bool(other_keys(part))


def _implies_keyword(prover: Prover, ours: SchemaNode, theirs: SchemaNode, keyword: str) -> bool:
    if keyword == "unevaluatedItems" and _acts_as_items(ours) and _acts_as_items(theirs):
        lengths = [len(part.schema.get("prefixItems", ())) for part in (ours, theirs)]
        rests = (ours.at(keyword),), (theirs.at(keyword),)
        return lengths[0] == lengths[1] and not refusing(prover.inner(*rests))
    if keyword != "contains" or keyword not in ours.schema:
        return prover.same(ours, theirs)
    counts = ("minContains", "maxContains")
    alike = all(ours.schema.get(key) == theirs.schema.get(key) for key in counts)
    return alike and prover.same(ours.at(keyword), theirs.at(keyword))


def _acts_as_items(part: SchemaNode) -> bool:
    """Whether its `unevaluatedItems` judges every item after those of its `prefixItems`."""
    return "unevaluatedItems" in part.schema and part.schema.keys().isdisjoint(_EVALUATE_ITEMS)


def _keyword_value(part: SchemaNode, keyword: str) -> object:
    """Some keywords mean what they do because of the rest of their schema."""
    whole = keyword.startswith("unevaluated") or keyword == "contains"
    return without_annotations(part.schema if whole else {keyword: part.schema[keyword]})
