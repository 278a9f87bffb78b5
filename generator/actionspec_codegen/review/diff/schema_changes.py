"""The differences between two schemas as findings: one for each edit, with its witness."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from actionspec.schema.redact import has_secrets
from actionspec.schema.samples.cases import cases, kind_of
from actionspec.schema.samples.notation import shape
from actionspec.schema.walk import Schema

from ...findings import Finding, Rule, Where
from ...quoting import code
from ..compare.differences import Comparison, Difference, Ignored
from ..compare.gap import Gap
from ..paths import Path, format_path
from . import edits
from .exposure import exposed
from .key_rules import same
from .rules import HINT_CHANGED, SECRET_ADDED, SECRET_DROPPED, UNDECIDED
from .schema_rules import ANNOTATION_RULES, RENAMED, SAFE_INTEGERS, VERDICTS, Verdict
from .selection import Selection

_WHERE: dict[str, Where] = {
    "input": "input",
    "output": "output",
    "error": "errors",
    "settings": "settings",
}
_JAVASCRIPT_BOUNDS = {"minimum": -(2**53 - 1), "maximum": 2**53 - 1}


def schema_changes(
    role: str,
    old: Schema,
    new: Schema,
    ignored: Ignored = ((), ()),
    *,
    name: str = "",
    declared: bool = False,
) -> list[Finding]:
    """The findings for a schema whose `role` is input, output, error or settings.

    `name` is the error's. With `declared`, keys that an open object does not name count as unused.
    """
    if same(old, new):
        return []
    comparison = Comparison(old, new, ignored, declared=declared, arguments=role == "input")
    classifier = _Classifier(role, comparison, ignored[1], name)
    findings = list(classifier.findings())
    for rule, wording, hiding, other in (
        (SECRET_DROPPED, "is no longer secret", old, new),
        (SECRET_ADDED, "is now secret", new, old),
    ):
        for path in exposed(hiding, other) if has_secrets(hiding) else ():
            findings.append(
                replace(classifier.at_path(rule, path, wording), cause=format_path(path[-1:]))
            )
    return findings


class _Classifier:
    """Gives each reported difference its rule, its words and its witness."""

    def __init__(
        self, role: str, comparison: Comparison, ignored: Collection[str], error_name: str
    ) -> None:
        self._role, self._comparison = role, comparison
        self._ignored, self._error_name = ignored, error_name
        self._selection = Selection(comparison, incoming=role in ("input", "settings"))

    def findings(self) -> Iterator[Finding]:
        renames = self._selection.renames(self._ignored) if self._role in RENAMED else {}
        replacements = set(renames.values())
        for d in self._selection.reported:
            if d not in replacements:
                yield self._with_proof(self._finding(d, renames.get(d)), d, renames.get(d))

    def at_path(self, rule: Rule, steps: Path, wording: str) -> Finding:
        error = self._error_name
        path = format_path((error, *steps) if error else steps)
        root = ("errors", error) if error else (self._role.replace("output", "success"),)
        keys = root + tuple(step for step in steps if isinstance(step, str))
        subject = code(path) if path else f"the {self._role}"
        return Finding(rule, _WHERE[self._role], f"{subject} {wording}", path, keys=keys)

    def _finding(self, d: Difference, replacement: Difference | None) -> Finding:
        rule, wording = self._verdict(d)
        facts, cause = edits.facts(d), edits.cause(d, wording)
        if replacement:
            field = replacement.gap.field
            described = edits.described(edits.sides(replacement)[1])
            rule, wording = (
                RENAMED[self._role],
                f"was replaced by {code(str(field))}, as {described}",
            )
            facts = [facts, field, replacement.gap.kind, edits.facts(replacement)]
            cause = [cause, field]
        elif _of_javascript_bounds(d.gap):
            rule, cause = SAFE_INTEGERS, "bounds"
        wording += edits.condition(d)
        return replace(
            self.at_path(rule, d.gap.path, wording),
            keyword="" if d.gap.field else d.gap.keyword,
            facts=facts,
            cause=cause,
            detail="" if d.gap.keyword == "description" or rule == SAFE_INTEGERS else wording,
        )

    def _with_proof(
        self, finding: Finding, d: Difference, replacement: Difference | None
    ) -> Finding:
        """The finding with its witness, or as `undecided` if it needs one and has none."""
        rule, is_risky = finding.rule, self._selection.is_risky
        harmless = rule.level == "safe" or rule == SAFE_INTEGERS or d.gap.kind == "annotation"
        if harmless or rule.id == "input-field-ignored":
            return finding
        candidates = [*([d] if is_risky(d) else self._selection.siblings(d)), replacement]
        found = (self._comparison.witness(each) for each in candidates if each and is_risky(each))
        witness = next(filter(None, found), None)
        if witness or not is_risky(d) or self._comparison.is_certain(d):
            return replace(finding, witness=witness)
        harm = "breaks a call" if self._selection.incoming else "allows anything new"
        message = f"{finding.message}; undecided whether that {harm}"
        facts = [finding.where, finding.facts]
        return replace(finding, rule=UNDECIDED, message=message, facts=facts)

    def _verdict(self, d: Difference) -> tuple[Rule, str]:
        """The rule that judges a difference, and what to say of its place."""
        gap = d.gap
        if gap.kind == "annotation":
            return ANNOTATION_RULES.get(gap.keyword, HINT_CHANGED), edits.of_annotation(d)
        kind = self._kind(d)
        name, level, wording = self._lookup(kind, d)
        if kind == "values" and self._selection.is_risky(d):
            wording = self._of_values
        elif kind != gap.kind and kind != "undeclared":
            own = self._lookup(gap.kind, d).wording
            wording = own if gap.kind == "variant" or kind == "required" else edits.of_type
        return Rule(f"{self._role}-{name}", level), wording if isinstance(
            wording, str
        ) else wording(d)

    def _lookup(self, kind: str, d: Difference) -> Verdict:
        if_lost, if_gained = VERDICTS[self._role][kind]
        return if_lost if d.lost else if_gained

    def _kind(self, d: Difference) -> str:
        """The kind of change as a caller sees it, which is not always the kind of its gap."""
        gap = d.gap
        if gap.kind == "limit":
            return {"format": "type", "choice": "required"}.get(gap.keyword, "limit")
        if self._selection.incoming:
            ignored = gap.kind == "field" and len(gap.path) == 1 and gap.field in self._ignored
            return "undeclared" if ignored and d.lost else gap.kind
        if gap.kind in ("type", "variant"):
            return "variant" if self._is_in_a_union(d) else "type"
        return "type" if gap.kind == "values" and _of_another_type(gap) else gap.kind

    def _of_values(self, d: Difference) -> str:
        """The values that an enum lost and those that it gained, in one sentence."""
        both = [d, *(o for o in self._selection.siblings(d) if o.gap.kind == "values")][:2]
        wordings = [(self._lookup("values", each).wording, each) for each in both]
        return "; it ".join(wording(each) for wording, each in wordings if callable(wording))

    def _is_in_a_union(self, d: Difference) -> bool:
        """Whether a reader of the smaller side already had to tell variants apart."""
        gap, siblings = d.gap, self._selection.siblings(d)
        replaces_one = any(o.lost and o.gap.kind in ("type", "variant") for o in siblings)
        if self._selection.is_risky(d) and replaces_one:
            return False
        if gap.kind == "variant" and gap.keyword:
            return True
        shapes = [case for case in cases(gap.schemas[1], conditions=False) if case.kind != "null"]
        if len({shape(case) if case.listed is None else case.kind for case in shapes}) < 2:
            return False
        return gap.kind == "variant" or bool(gap.left and "null" not in gap.left)


def _of_javascript_bounds(gap: Gap) -> bool:
    """zod 4 bounds every integer by what JavaScript can hold, which was always the case."""
    bound = _JAVASCRIPT_BOUNDS.get(gap.keyword)
    return gap.kind == "limit" and bound is not None and gap.left is None and gap.right == bound


def _of_another_type(gap: Gap) -> bool:
    return not set(map(kind_of, gap.left)) <= {case.kind for case in cases(gap.schemas[1])}
