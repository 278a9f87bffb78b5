"""Comparing unions: each member on the left is compared with its counterpart on the right."""

from dataclasses import replace

from actionspec.jsontext import canonical
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import Case
from actionspec.schema.samples.notation import shape

from ...quoting import code, value
from .gap import Condition, Gap, refusing
from .prover import Prover
from .splitting import cover_together


def compare(prover: Prover, lefts: list[Case], rights: list[Case]) -> list[Gap]:
    """The gaps between cases that are all of one kind."""
    if len(lefts) == len(rights) == 1:
        return prover.between(lefts[0], rights[0])
    tag = _best_tag(prover, rights) or _best_tag(prover, lefts)
    if tag is None:
        return [gap for left in lefts for gap in _against(prover, left, lefts, rights)]
    return _by_tag(prover, tag, lefts, rights)


def _by_tag(prover: Prover, tag: str, lefts: list[Case], rights: list[Case]) -> list[Gap]:
    """Compare each left object with only those on the right that take its value of `tag`."""
    tagged: dict[str, list[Case]] = {}
    untagged: list[Case] = []
    for right in rights:
        if (values := prover.listed(right.field(tag))) is None:
            untagged.append(right)
        for member in values or ():
            tagged.setdefault(canonical(member), []).append(right)
    gaps: list[Gap] = []
    for left in lefts:
        values = prover.listed(left.field(tag)) if tag in left.required else None
        if values is None:
            gaps += _against(prover, left, lefts, rights)
            continue
        for member in values:
            one = left.also({"properties": {tag: {"enum": [member]}}}) if values[1:] else left
            condition = Condition(f"{code(tag)} is", value(member))
            if fitting := tagged.get(canonical(member), []) + untagged:
                found = _against(prover, one, [one], fitting)
                gaps += [replace(gap, when=(condition, *gap.when)) for gap in found]
            elif not prover.empty(one):
                gaps.append(Gap("variant", tag, f"where {condition}", subjects=(one,)))
    return gaps


def _best_tag(prover: Prover, found: list[Case]) -> str | None:
    """The required field whose listed values best tell these objects apart.

    Unlike a discriminator, it may leave several members with the same value.
    """
    if len(found) < 2 or found[0].kind != "object":
        return None
    variety: dict[str, int] = {}
    for name in sorted(found[0].required):
        lists = [prover.listed(c.field(name)) if name in c.required else None for c in found]
        if None not in lists:
            variety[name] = len({frozenset(map(canonical, values or ())) for values in lists})
    return max((n for n in variety if variety[n] > 1), key=variety.__getitem__, default=None)


def _against(prover: Prover, left: Case, lefts: list[Case], rights: list[Case]) -> list[Gap]:
    """The gaps between one of `lefts` and the member on the right that is most like it."""
    tried: list[tuple[Case, list[Gap]]] = []
    for right in sorted(rights, key=lambda right: -_similarity(left, right)):
        if not (gaps := prover.between(left, right)):
            return []
        tried.append((right, gaps))
    if fitting := [gaps for _, gaps in tried if not refusing(gaps)]:
        return _without_false_removals(min(fitting, key=len), tried[0][1])
    if cover_together(prover, left, rights):
        return [gap for gap in tried[0][1] if not gap.refuses]
    closest = [
        pair for pair in tried if _similarity(left, pair[0]) == _similarity(left, tried[0][0])
    ]
    if not (free := [gaps for right, gaps in closest if not _taken(prover, right, left, lefts)]):
        name = code(shape(left))
        return [Gap("variant", "", name, subjects=(left,), details=tuple(refusing(tried[0][1])))]
    choice = _of_a_choice(left, closest) if len(closest) > 1 and left.names else None
    gaps = choice or min(free, key=lambda found: len(refusing(found)))
    return gaps if len(rights) == 1 else [replace(gap, is_conclusive=False) for gap in gaps]


def _without_false_removals(fitting: list[Gap], most_similar: list[Gap]) -> list[Gap]:
    """The gaps of the member that takes every value, with the fields of the most similar one.

    A small open object takes a large one's values without declaring its fields. Those are not
    gone while the large one's own counterpart declares them.
    """
    refused = {gap.path for gap in most_similar if gap.kind == "field"}
    kept = [gap for gap in fitting if gap.kind != "undeclared" or gap.path in refused]
    return kept + [gap for gap in most_similar if gap.kind == "undeclared"]


def _similarity(left: Case, right: Case) -> float:
    names = left.names.keys() | right.names.keys()
    return len(left.names.keys() & right.names.keys()) / len(names) if names else 1


def _taken(prover: Prover, right: Case, left: Case, lefts: list[Case]) -> bool:
    """Whether `right` is the counterpart of another member on the left, and so not of `left`."""
    if left.kind == "array" or (left.kind == "object" and not left.names):
        return any(not refusing(prover.between(other, right)) for other in lefts)
    return any(_similarity(other, right) > _similarity(left, right) for other in lefts)


def _of_a_choice(left: Case, closest: list[tuple[Case, list[Gap]]]) -> list[Gap] | None:
    """For members with the same fields: the gaps that all have, and one gap for the rest."""

    def name(gap: Gap) -> str:
        return canonical([gap.kind, gap.keyword, repr(gap.path), list(gap.when), gap.right])

    shared = set.intersection(*({name(gap) for gap in gaps} for _, gaps in closest))
    own = [[gap for gap in refusing(gaps) if name(gap) not in shared] for _, gaps in closest]
    demands = [
        sorted({str(gap.field) for gap in gaps if gap.kind == "required" and not gap.route})
        for gaps in own
    ]
    if not all(demands):
        return None
    lacking = left.but_not(*(SchemaNode({"required": names}) for names in demands))
    details = tuple(gap for gaps in own for gap in gaps)
    choice = Gap("limit", "choice", None, sorted(demands), subjects=(lacking,), details=details)
    return [gap for gap in closest[0][1] if name(gap) in shared] + [choice]
