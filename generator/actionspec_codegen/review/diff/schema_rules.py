"""What each difference between two schemas means to a caller.

An input may take more and an output may give less. Each rule stands beside its mirror: the one
that judges the same edit undone.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from actionspec.contract import MEDIA
from actionspec.sampling.cases import NOTHING, Parts, canonical, cases, kind_of
from actionspec.sampling.notation import shape, type_of
from actionspec.schema.walk import Schema
from actionspec.text.spelling import nearest

from ..compare.differences import Comparison, Difference
from ..compare.gap import Gap, Path, spelled
from ..compare.identity import signature
from ..finding import Finding, Level, Rule, Where
from ..quoting import code
from . import edits


class _Reading(NamedTuple):
    name: str
    level: Level
    says: str | Callable[[Difference], str]


def _added(d: Difference) -> str:
    return "is now allowed" if _forbidden(d) else f"was added, as {_type(d.gap.schemas[0])}"


def _removed(d: Difference) -> str:
    return "is now refused" if _forbidden(d) else "was removed"


def _forbidden(d: Difference) -> bool:
    """The side without the field rules it out by name, rather than by not declaring it."""
    return d.gap.kind == "field" and NOTHING in d.gap.schemas[1]


def _demanded(d: Difference) -> str:
    was, now = edits.sides(d)
    return "is now required" if cases(was) else f"was added as a required {_type(now)}"


def _type(parts: Parts) -> str:
    return code(type_of(parts))


def _values(verb: str) -> Callable[[Difference], str]:
    return lambda d: f"{verb} {edits.values(d)}"


def _variant(verb: str) -> Callable[[Difference], str]:
    return lambda d: f"{verb} the variant {d.gap.left}"


# By a gap's kind: what it means if only the old side had it, and if only the new side has it.
_INPUT = {
    "field": (
        _Reading("field-removed", "breaking", _removed),
        _Reading("field-added", "safe", _added),
    ),
    "required": (
        _Reading("field-required", "breaking", _demanded),
        _Reading("field-optional", "safe", "is now optional"),
    ),
    "type": (
        _Reading("type-changed", "breaking", edits.retyping),
        _Reading("type-widened", "safe", edits.retyping),
    ),
    "values": (
        _Reading("value-removed", "breaking", _values("no longer accepts")),
        _Reading("value-added", "safe", _values("now accepts")),
    ),
    "variant": (
        _Reading("variant-removed", "breaking", _variant("no longer accepts")),
        _Reading("variant-added", "safe", _variant("now accepts")),
    ),
    "limit": (
        _Reading("limit-tightened", "breaking", edits.relimiting),
        _Reading("limit-loosened", "safe", edits.relimiting),
    ),
    "undeclared": (
        _Reading("field-ignored", "caution", "is still accepted, but is no longer declared"),
        _Reading("field-added", "safe", _added),
    ),
}
_OUTPUT = {
    "field": (
        _Reading("field-removed", "breaking", "was removed"),
        _Reading("field-added", "caution", _added),
    ),
    "required": (
        _Reading("field-required", "safe", "is now always present"),
        _Reading("field-optional", "breaking", "may now be left out"),
    ),
    "type": (
        _Reading("type-narrowed", "safe", edits.retyping),
        _Reading("type-changed", "breaking", edits.retyping),
    ),
    "values": (
        _Reading("value-removed", "safe", _values("can no longer be")),
        _Reading("value-added", "caution", _values("can now be")),
    ),
    "variant": (
        _Reading("variant-removed", "safe", _variant("no longer has")),
        _Reading("variant-added", "caution", _variant("gained")),
    ),
    "limit": (
        _Reading("limit-tightened", "safe", edits.relimiting),
        _Reading("limit-loosened", "caution", edits.relimiting),
    ),
    "undeclared": (
        _Reading("field-removed", "breaking", "was removed"),
        _Reading("field-added", "caution", _added),
    ),
}
_RENAMED = "field-renamed"
_TABLES = {"input": _INPUT, "output": _OUTPUT, "error": _OUTPUT}
_NOTES = {
    "description": Rule("description-changed", "caution"),
    "default": Rule("default-changed", "caution"),
    MEDIA: Rule("output-type-changed", "breaking"),
}
HINT_CHANGED = Rule("hint-changed", "safe")
UNDECIDED = Rule("undecided", "caution")
RULES = {
    *(HINT_CHANGED, UNDECIDED, *_NOTES.values()),
    *(Rule(f"{role}-{_RENAMED}", "breaking") for role in _TABLES),
    *(
        Rule(f"{role}-{reading.name}", reading.level)
        for role, table in _TABLES.items()
        for pair in table.values()
        for reading in pair
    ),
}


def schema_changes(
    role: str,
    old: Schema,
    new: Schema,
    ignored: tuple[Collection[str], Collection[str]] = ((), ()),
    name: str = "",
) -> list[Finding]:
    """`role` is input, output or error; `name` is the error's."""
    if canonical(old) == canonical(new):
        return []
    return list(_Judge(role, Comparison(old, new, ignored), ignored[1], name).findings())


class _Judge:
    def __init__(self, role: str, found: Comparison, dropped: Collection[str], name: str) -> None:
        self.role, self.found, self.dropped, self.name = role, found, dropped, name
        self.lost_is_risky = role == "input"
        self.at: dict[Path, list[Difference]] = {}
        for difference in found.lost + found.gained:
            self.at.setdefault(difference.gap.path, []).append(difference)

    def findings(self) -> Iterator[Finding]:
        told = [d for d in self.found.lost + self.found.gained if not self.repeats(d)]
        renames = self.renames(told)
        replacements = {id(new) for new in renames.values()}
        for difference in told:
            if id(difference) not in replacements:
                yield self.finding(difference, renames.get(id(difference)))

    def risky(self, d: Difference) -> bool:
        """It is a value that one party may now send and the other refuse."""
        return d.gap.refuses and d.lost == self.lost_is_risky

    def beside(self, d: Difference) -> list[Difference]:
        """The others at the same place, under the same conditions."""
        return [
            other
            for other in self.at[d.gap.path]
            if other is not d and (not other.when or set(d.when or [()]) <= set(other.when))
        ]

    def repeats(self, d: Difference) -> bool:
        """Another difference tells the same edit better."""
        gap, others = d.gap, self.beside(d)
        kinds = {other.gap.kind for other in others}
        if self.inside(gap.path, MEDIA):
            return True
        if gap.keyword == MEDIA:
            return any(map(self.risky, others))
        if gap.kind == "annotation":
            one_sided = not (gap.left and gap.right)
            cause = {"required"} if gap.keyword == "default" else {"type", "variant"}
            return one_sided and bool(kinds & cause)
        removed = any(o.lost and o.gap.kind in ("field", "undeclared") for o in others)
        if gap.kind == "required":
            # A field that came or went says so itself, unless callers must now send it.
            gone = kinds & {"field", "undeclared"}
            return bool(gone) and not (self.role == "input" and d.lost)
        if self.risky(d):
            return self.role != "input" and removed
        if gap.kind == "undeclared" and self.inside(gap.path, "whole"):
            return True
        if gap.kind in ("field", "undeclared"):
            return self.role == "input" and not d.lost and any(map(self.risky, others))
        if kinds & {"field", "undeclared"}:
            return True
        return any(self.risky(other) and _one_edit(other, d) for other in others)

    def inside(self, path: Path, keyword: str) -> bool:
        """Something around it became another thing altogether."""
        around = (d for depth in range(len(path)) for d in self.at.get(path[:depth], ()))
        return any(d.gap.keyword == keyword for d in around)

    def renames(self, told: list[Difference]) -> dict[int, Difference]:
        """For each field that went, the one that took its place, if that is plain."""
        gone: dict[object, dict[str, Difference]] = {}
        come: dict[object, dict[str, Difference]] = {}
        for d in told:
            if (name := d.gap.field) is not None and name not in self.dropped:
                was, now = (bool(cases(side)) for side in edits.sides(d))
                if was != now and not (d.gap.kind == "required" and was):
                    (gone if was else come).setdefault((d.gap.path[:-1], d.when), {})[name] = d
        found = {}
        for parent, olds in gone.items():
            news = come.get(parent, {})
            for name, old in olds.items() if news else ():
                match = nearest(name, news)
                if match is None and len(olds) == len(news) == 1:
                    match = next((n for n, new in news.items() if self.alike(old, new)), None)
                if match is not None:
                    found[id(old)] = news.pop(match)
        return found

    def alike(self, old: Difference, new: Difference) -> bool:
        required = all(
            any(o.gap.kind == "required" for o in self.at[d.gap.path]) for d in (old, new)
        )
        return required and signature(edits.sides(old)[0]) == signature(edits.sides(new)[1])

    def finding(self, d: Difference, replacement: Difference | None) -> Finding:
        rule, says = self.reading(d)
        facts = edits.facts(d)
        if replacement:
            rule = Rule(f"{self.role}-{_RENAMED}", "breaking")
            says = f"was replaced by {code(str(replacement.gap.field))}"
            facts = [facts, replacement.gap.field, replacement.gap.kind, edits.facts(replacement)]
        path = spelled((self.name, *d.gap.path) if self.name else d.gap.path)
        subject = code(path) if path else f"the {self.role}"
        where: Where = "errors" if self.name else "input" if self.role == "input" else "output"
        root = ("errors", self.name) if self.name else (where.replace("output", "success"),)
        keys = root + tuple(step for step in d.gap.path if isinstance(step, str))
        message = f"{subject} {says}{edits.condition(d)}"
        finding = Finding(rule, where, message, path, facts=facts, keys=keys)
        if rule.level == "safe" or d.gap.kind == "annotation" or rule.id == "input-field-ignored":
            return finding
        proofs = (
            [d] if self.risky(d) else [*filter(self.risky, [*self.beside(d), replacement or d])]
        )
        witness = next(filter(None, map(self.found.witness, proofs)), None)
        if witness or not self.risky(d) or self.found.evident(d):
            return replace(finding, witness=witness)
        harm = "breaks a call" if self.role == "input" else "allows anything new"
        message += f"; undecided whether that {harm}"
        return replace(finding, rule=UNDECIDED, message=message, facts=[where, facts])

    def reading(self, d: Difference) -> tuple[Rule, str]:
        gap = d.gap
        if gap.kind == "annotation":
            return _NOTES.get(gap.keyword, HINT_CHANGED), edits.renoting(d)
        kind = self.kind(d)
        name, level, says = _TABLES[self.role][kind][not d.lost]
        if kind == "values" and self.risky(d):
            says = self.revaluing
        elif kind != gap.kind and kind != "undeclared":
            own = _TABLES[self.role][gap.kind][not d.lost].says
            says = own if gap.kind == "variant" or kind == "required" else edits.retyping
        return Rule(f"{self.role}-{name}", level), says if isinstance(says, str) else says(d)

    def kind(self, d: Difference) -> str:
        """What a caller would call it, which is not always how it was found."""
        gap = d.gap
        if gap.kind == "limit":
            return {"format": "type", "choice": "required"}.get(gap.keyword, "limit")
        if self.role == "input":
            dropped = gap.kind == "field" and len(gap.path) == 1 and gap.field in self.dropped
            return "undeclared" if dropped and d.lost else gap.kind
        if gap.kind in ("type", "variant"):
            return "variant" if self.within_a_union(d) else "type"
        return "type" if gap.kind == "values" and _of_another_type(gap) else gap.kind

    def revaluing(self, d: Difference) -> str:
        both = [d, *(other for other in self.beside(d) if other.gap.kind == "values")][:2]
        readings = [_TABLES[self.role]["values"][not each.lost].says for each in both]
        return "; it ".join(r(e) for r, e in zip(readings, both, strict=True) if callable(r))

    def within_a_union(self, d: Difference) -> bool:
        """A reader of the smaller side already had to tell variants apart, and still can."""
        gap = d.gap
        if self.risky(d) and any(
            o.lost and o.gap.kind in ("type", "variant") for o in self.beside(d)
        ):
            return False
        if gap.kind == "variant" and gap.keyword:
            return True
        shapes = [case for case in cases(gap.schemas[1], conditions=False) if case.kind != "null"]
        if len({shape(case) if case.listed is None else case.kind for case in shapes}) < 2:
            return False
        return gap.kind == "variant" or bool(gap.left and "null" not in gap.left)


def _of_another_type(gap: Gap) -> bool:
    return not set(map(kind_of, gap.left)) <= {case.kind for case in cases(gap.schemas[1])}


def _one_edit(risky: Difference, other: Difference) -> bool:
    kinds = {risky.gap.kind, other.gap.kind}
    if kinds == {"limit"}:
        return risky.gap.keyword == other.gap.keyword or risky.gap.keyword == "enum"
    return "required" not in kinds and kinds != {"variant"}
