"""Two schemas compared both ways, and the gaps gathered so that one edit is one difference."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

from actionspec.jsontext import canonical
from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import ANNOTATIONS, DISCRIMINATOR, Schema, descendants, union_members

from ...findings import Witness
from ...keywords import DEFS, DYNAMIC_REFERENCES
from ..paths import Path
from . import witness
from .declared import UNDECLARED, as_declared
from .gap import Condition, Gap, refusing
from .identity import without_annotations
from .inclusion import Inclusion
from .prover import ProofLimitExceeded


@dataclass(frozen=True, eq=False)
class Difference:
    """The gaps that one edit makes at one place."""

    gap: Gap
    lost: bool
    """Whether the gap's left is the old side, so that this is what only the old schema had."""
    when: tuple[tuple[Condition, ...], ...]
    """Each variant or condition under which it holds."""
    gaps: tuple[Gap, ...]
    """The gap under each of those conditions. `gap` is the first."""


Ignored: TypeAlias = tuple[Collection[str], Collection[str]]
"""The root keys that the old and the new side drop before they validate."""


class Comparison:
    """Two schemas compared: what only the old has is in `lost`, and only the new in `gained`.

    With `declared`, a key that an open object does not name is taken to be unused.
    """

    def __init__(
        self, old: Schema, new: Schema, ignored: Ignored, *, declared: bool, arguments: bool
    ) -> None:
        self._old, self._new = SchemaNode(_unmerged(old)), SchemaNode(_unmerged(new))
        self._accepts = _acceptance_test(old, ignored[0]), _acceptance_test(new, ignored[1])
        self._prover = Inclusion()
        self._sampler = self._prover.sampler
        self._searchable = not _dynamic(old) and not _dynamic(new)
        lost, gained = self._gaps(self._old, self._new), self._gaps(self._new, self._old)
        if declared:
            lost, gained = (as_declared(gaps, arguments=arguments) for gaps in (lost, gained))
        self._witnesses: dict[Difference, Witness | None] = {}
        # An annotation inside a condition is seen from one side only, whether or not it changed.
        noted = {(gap.keyword, gap.path) for gap in gained if gap.kind == "annotation"}
        lost = [gap for gap in lost if gap.kind != "annotation" or (gap.keyword, gap.path) in noted]
        self.lost = _grouped(lost, lost=True)
        self.gained = _grouped([gap for gap in gained if gap.kind != "annotation"], lost=False)

    def witness(self, difference: Difference) -> Witness | None:
        """A whole value that only the side with this difference accepts, if one is found."""
        left, right = self._accepts if difference.lost else reversed(self._accepts)

        def shows(value: Any) -> bool:
            return left(value) and not right(value)

        possible = self._searchable and difference.gap.keyword != UNDECLARED
        if possible and difference not in self._witnesses:
            found = (witness.find(gap, shows, self._sampler) for gap in difference.gaps)
            self._witnesses[difference] = next(filter(None, found), None)
        return self._witnesses.get(difference)

    def is_certain(self, difference: Difference) -> bool:
        """Whether it is certain, although no witness was found."""
        return self._searchable and witness.is_certain(difference.gap, self._sampler)

    def _gaps(self, left: SchemaNode, right: SchemaNode) -> list[Gap]:
        try:
            if self._searchable:
                return self._prover.inner((left,), (right,))
        except (ProofLimitExceeded, RecursionError):
            # It was stopped while it held assumptions that are not proved.
            self._prover = Inclusion()
        was, now = without_annotations(left.schema), without_annotations(right.schema)
        subjects = tuple(islice(self._sampler.cases((left,)), 8)) if self._searchable else ()
        return [
            Gap(
                "limit",
                "schema",
                was,
                now,
                ((left,), (right,)),
                subjects=subjects,
                is_conclusive=False,
            )
        ]


def _acceptance_test(schema: Schema, ignored: Collection[str]) -> Callable[[Any], bool]:
    whole = SchemaNode(schema)
    if not ignored:
        return lambda value: whole.accepts(value)
    return lambda value: (
        isinstance(value, dict)
        and whole.accepts({key: item for key, item in value.items() if key not in ignored})
    )


def _dynamic(schema: Schema) -> bool:
    """Whether what a part of it means depends on how the part was reached."""
    return any(
        inner.keys() & DYNAMIC_REFERENCES
        or (path and "2020-12" not in inner.get("$schema", "2020-12"))
        or ("dependencies" in inner and "$ref" in canonical(inner["dependencies"]))
        for path, inner in descendants(schema)
    )


def _unmerged(schema: Schema) -> Schema:
    """A union input as the union that it is, once its merged root is proved to add nothing."""
    by = schema.get(DISCRIMINATOR)
    if not isinstance(by, str) or by not in schema.get("required", ()):
        return schema
    members = union_members(schema)
    if not members or schema.get("dependentSchemas") != {by: {"anyOf": members}}:
        return schema
    references = [inner["$ref"] for _, inner in descendants(schema) if "$ref" in inner]
    if _dynamic(schema) or not all(name.startswith(DEFS) for name in references):
        return schema
    union = {k: v for k, v in schema.items() if k in ANNOTATIONS or k == "$defs"}
    union["anyOf"] = members
    root = {key: value for key, value in schema.items() if key != "dependentSchemas"}
    try:
        return (
            schema
            if refusing(Inclusion().inner((SchemaNode(union),), (SchemaNode(root),)))
            else union
        )
    except (ProofLimitExceeded, RecursionError):
        return schema


def _grouped(gaps: list[Gap], *, lost: bool) -> list[Difference]:
    alike: dict[tuple[Path, str], list[Gap]] = {}
    for gap in gaps:
        substance = canonical([gap.kind, gap.keyword, gap.left, gap.right])
        alike.setdefault((gap.path, substance), []).append(gap)
    return [
        Difference(group[0], lost, _conditions(group), tuple(group))
        for (path, substance), group in alike.items()
        if not any(
            _unfolded(nearer, group[0], depth)
            for depth in range(1, len(path))
            for nearer in alike.get((path[depth:], substance), ())
        )
    ]


def _conditions(gaps: list[Gap]) -> tuple[tuple[Condition, ...], ...]:
    found = sorted({gap.when for gap in gaps}, key=lambda when: list(map(str, when)))
    return () if () in found else tuple(found)


def _unfolded(nearer: Gap, deeper: Gap, depth: int) -> bool:
    """Whether both are one gap of a recursive root type, which is also published under `$defs`."""
    fields = _fields_at(nearer, 0)
    return any(fields) and canonical(fields) == canonical(_fields_at(deeper, depth))


def _fields_at(gap: Gap, depth: int) -> list[Any]:
    holders = gap.route[depth][:2] if depth < len(gap.route) else gap.holders or ()
    return [case.stated("properties") for case in holders]
