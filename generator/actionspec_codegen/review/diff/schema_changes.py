"""The differences between two schemas as findings: one for each edit, with its witness."""

from collections.abc import Iterator
from dataclasses import replace

from actionspec.contract import MEDIA
from actionspec.sampling.cases import cases, kind_of
from actionspec.sampling.notation import shape
from actionspec.schema.secrets import has_secrets
from actionspec.schema.walk import Schema
from actionspec.text.spelling import nearest, words

from ..compare.declared import UNDECLARED
from ..compare.differences import Comparison, Difference, Ignored
from ..compare.gap import Gap
from ..compare.identity import signature
from ..finding import Finding, Rule, Where
from ..paths import Path, spelled
from ..quoting import code
from . import edits
from .key_rules import same
from .rules import HINT_CHANGED, SECRET_ADDED, SECRET_DROPPED, UNDECIDED
from .schema_rules import ANNOTATION_RULES, READINGS, RENAMED, SAFE_INTEGERS
from .secrets import exposed

_WHERE: dict[str, Where] = {
    "input": "input",
    "output": "output",
    "error": "errors",
    "settings": "settings",
}
_JAVASCRIPT_BOUNDS = {"minimum": -(2**53 - 1), "maximum": 2**53 - 1}
_MOST_NAMES_COMPARED = 10_000


def schema_changes(
    role: str,
    old: Schema,
    new: Schema,
    ignored: Ignored = ((), ()),
    *,
    name: str = "",
    declared: bool = False,
) -> list[Finding]:
    """`role` is input, output, error or settings, and `name` is the error's."""
    if same(old, new):
        return []
    found = Comparison(old, new, ignored, declared=declared, arguments=role == "input")
    judge = _Judge(role, found, ignored, name)
    findings = list(judge.findings())
    for rule, says, hiding, other in (
        (SECRET_DROPPED, "is no longer secret", old, new),
        (SECRET_ADDED, "is now secret", new, old),
    ):
        for path in exposed(hiding, other) if has_secrets(hiding) else ():
            findings.append(replace(judge.at_path(rule, path, says), cause=spelled(path[-1:])))
    return findings


class _Judge:
    def __init__(self, role: str, found: Comparison, ignored: Ignored, name: str) -> None:
        self.role, self.found, self.dropped, self.name = role, found, ignored[1], name
        self.incoming = role in ("input", "settings")
        self.differences = [
            d
            for d in found.lost + found.gained
            if not _of_a_generated_title(d.gap) and not (self.risky(d) and found.dismissed(d))
        ]
        self.at: dict[Path, list[Difference]] = {}
        for difference in self.differences:
            self.at.setdefault(difference.gap.path, []).append(difference)

    def findings(self) -> Iterator[Finding]:
        told = [d for d in self.differences if not self.repeats(d)]
        renames = self.renames(told) if self.role in RENAMED else {}
        replacements = set(renames.values())
        return (self.finding(d, renames.get(d)) for d in told if d not in replacements)

    def risky(self, d: Difference) -> bool:
        """Whether it is a value that one party may now send and the other refuse."""
        return d.gap.refuses and d.lost == self.incoming

    def beside(self, d: Difference) -> list[Difference]:
        """The others at the same place, under the same conditions."""
        return [
            other
            for other in self.at[d.gap.path]
            if other is not d and (not other.when or set(d.when or [()]) <= set(other.when))
        ]

    def repeats(self, d: Difference) -> bool:
        """Whether another difference tells the same edit better."""
        gap, others = d.gap, self.beside(d)
        kinds = {other.gap.kind for other in others}
        if self.inside(gap.path, MEDIA):
            return True
        if gap.keyword == MEDIA:
            return any(map(self.risky, others))
        if gap.kind == "annotation":
            if gap.keyword == "description" and gap.right:
                return False
            cause = {"required"} if gap.keyword == "default" else {"type", "variant"}
            return not (gap.left and gap.right) and bool(kinds & cause)
        if UNDECLARED in (gap.kind, gap.keyword) and self.inside(gap.path, "whole"):
            return True
        removed = any(o.lost and o.gap.kind in ("field", "undeclared") for o in others)
        if gap.kind == "required":
            # A field that came or went says so itself, unless callers must now send it.
            gone = kinds & {"field", "undeclared"}
            return bool(gone) and not (self.incoming and d.lost)
        if self.risky(d):
            return not self.incoming and removed
        if gap.kind in ("field", "undeclared"):
            return self.incoming and not d.lost and any(map(self.risky, others))
        if kinds & {"field", "undeclared"}:
            return True
        return any(self.risky(other) and _one_edit(other, d) for other in others)

    def inside(self, path: Path, keyword: str) -> bool:
        """Whether a value around this place has a difference with this keyword."""
        around = (d for depth in range(len(path)) for d in self.at.get(path[:depth], ()))
        return any(d.gap.keyword == keyword for d in around)

    def renames(self, told: list[Difference]) -> dict[Difference, Difference]:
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
            for name, old in olds.items() if len(olds) * len(news) < _MOST_NAMES_COMPARED else ():
                match = nearest(name, news)
                if match is None and len(olds) == len(news) == 1:
                    match = next((n for n, new in news.items() if self.alike(old, new)), None)
                if match is not None:
                    found[old] = news.pop(match)
        return found

    def alike(self, old: Difference, new: Difference) -> bool:
        required = all(
            any(o.gap.kind == "required" for o in self.at[d.gap.path]) for d in (old, new)
        )
        return required and signature(edits.sides(old)[0]) == signature(edits.sides(new)[1])

    def finding(self, d: Difference, replacement: Difference | None) -> Finding:
        rule, says = self.reading(d)
        facts, cause = edits.facts(d), edits.cause(d, says)
        if replacement:
            field = replacement.gap.field
            rule, says = RENAMED[self.role], f"was replaced by {code(str(field))}"
            facts = [facts, field, replacement.gap.kind, edits.facts(replacement)]
            cause = [cause, field]
        elif _of_javascript_bounds(d.gap):
            rule, cause = SAFE_INTEGERS, "bounds"
        says += edits.condition(d)
        finding = replace(
            self.at_path(rule, d.gap.path, says),
            keyword="" if d.gap.field else d.gap.keyword,
            facts=facts,
            cause=cause,
            detail="" if d.gap.keyword == "description" or rule == SAFE_INTEGERS else says,
        )
        harmless = rule.level == "safe" or rule == SAFE_INTEGERS or d.gap.kind == "annotation"
        if harmless or rule.id == "input-field-ignored":
            return finding
        proofs = [d, replacement] if self.risky(d) else [*self.beside(d), replacement]
        found = (self.found.witness(proof) for proof in proofs if proof and self.risky(proof))
        witness = next(filter(None, found), None)
        if witness or not self.risky(d) or self.found.evident(d):
            return replace(finding, witness=witness)
        harm = "breaks a call" if self.incoming else "allows anything new"
        message = f"{finding.message}; undecided whether that {harm}"
        return replace(finding, rule=UNDECIDED, message=message, facts=[finding.where, facts])

    def at_path(self, rule: Rule, steps: Path, says: str) -> Finding:
        path = spelled((self.name, *steps) if self.name else steps)
        root = ("errors", self.name) if self.name else (self.role.replace("output", "success"),)
        keys = root + tuple(step for step in steps if isinstance(step, str))
        subject = code(path) if path else f"the {self.role}"
        return Finding(rule, _WHERE[self.role], f"{subject} {says}", path, keys=keys)

    def reading(self, d: Difference) -> tuple[Rule, str]:
        gap = d.gap
        if gap.kind == "annotation":
            return ANNOTATION_RULES.get(gap.keyword, HINT_CHANGED), edits.reannotating(d)
        kind = self.kind(d)
        name, level, says = READINGS[self.role][kind][not d.lost]
        if kind == "values" and self.risky(d):
            says = self.revaluing
        elif kind != gap.kind and kind != "undeclared":
            own = READINGS[self.role][gap.kind][not d.lost].says
            says = own if gap.kind == "variant" or kind == "required" else edits.retyping
        return Rule(f"{self.role}-{name}", level), says if isinstance(says, str) else says(d)

    def kind(self, d: Difference) -> str:
        """What a caller would call it, which is not always how it was found."""
        gap = d.gap
        if gap.kind == "limit":
            return {"format": "type", "choice": "required"}.get(gap.keyword, "limit")
        if self.incoming:
            dropped = gap.kind == "field" and len(gap.path) == 1 and gap.field in self.dropped
            return "undeclared" if dropped and d.lost else gap.kind
        if gap.kind in ("type", "variant"):
            return "variant" if self.within_a_union(d) else "type"
        return "type" if gap.kind == "values" and _of_another_type(gap) else gap.kind

    def revaluing(self, d: Difference) -> str:
        both = [d, *(other for other in self.beside(d) if other.gap.kind == "values")][:2]
        readings = [READINGS[self.role]["values"][not each.lost].says for each in both]
        return "; it ".join(r(e) for r, e in zip(readings, both, strict=True) if callable(r))

    def within_a_union(self, d: Difference) -> bool:
        """Whether a reader of the smaller side already had to tell variants apart."""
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


def _of_a_generated_title(gap: Gap) -> bool:
    """pydantic gives the field `issue_key` the title "Issue Key", which tells a model nothing."""
    if gap.keyword != "title" or not gap.path:
        return False
    spellings = {
        "".join(words(str(text))).lower() for text in (gap.path[-1], *gap.left, *gap.right)
    }
    return len(spellings) == 1 and all(title.isascii() for title in gap.right)


def _of_javascript_bounds(gap: Gap) -> bool:
    """zod 4 bounds every integer by what JavaScript can hold, which was always the case."""
    bound = _JAVASCRIPT_BOUNDS.get(gap.keyword)
    return gap.kind == "limit" and bound is not None and gap.left is None and gap.right == bound


def _of_another_type(gap: Gap) -> bool:
    return not set(map(kind_of, gap.left)) <= {case.kind for case in cases(gap.schemas[1])}


def _one_edit(risky: Difference, other: Difference) -> bool:
    kinds = {risky.gap.kind, other.gap.kind}
    if kinds == {"limit"}:
        return risky.gap.keyword == other.gap.keyword or risky.gap.keyword == "enum"
    return "required" not in kinds and kinds != {"variant"}
