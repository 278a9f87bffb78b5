"""Which differences between two schemas to report, so that each edit is reported once.

One edit shows as several differences. A field that is removed, for example, is also no longer
required, and no longer has its default.
"""

from collections.abc import Collection, Iterator

from actionspec.schema.samples.cases import cases
from actionspec.schema.walk import MEDIA
from actionspec.spelling import nearest, words

from ..compare.declared import UNDECLARED
from ..compare.differences import Comparison, Difference
from ..compare.gap import WHOLE, Gap, Kind
from ..compare.identity import signature
from ..paths import Path
from . import edits

_FIELD_KINDS = {"field", "undeclared"}
_MAX_NAMES_COMPARED = 10_000


class Selection:
    """The differences of one comparison, with those that are worth a finding in `reported`.

    `incoming` says that callers send these values, as in an input, rather than receive them.
    """

    def __init__(self, comparison: Comparison, *, incoming: bool) -> None:
        self.incoming = incoming
        real = [d for d in comparison.lost + comparison.gained if not _is_generated_title(d.gap)]
        self._at: dict[Path, list[Difference]] = {}
        for difference in real:
            self._at.setdefault(difference.gap.path, []).append(difference)
        self.reported = [d for d in real if not self._is_redundant(d)]

    def is_risky(self, d: Difference) -> bool:
        """Whether one party may now send a value that the other refuses."""
        return d.gap.refuses and d.lost == self.incoming

    def siblings(self, d: Difference) -> list[Difference]:
        """The other differences at the same place that hold whenever this one does."""
        return [
            other
            for other in self._at[d.gap.path]
            if other is not d and (not other.when or set(d.when or [()]) <= set(other.when))
        ]

    def renames(self, ignored: Collection[str]) -> dict[Difference, Difference]:
        """For each field that was removed, the added field that clearly took its place."""
        removed: dict[object, dict[str, Difference]] = {}
        added: dict[object, dict[str, Difference]] = {}
        for d in self.reported:
            if (name := d.gap.field) is not None and name not in ignored:
                existed, exists = (bool(cases(side)) for side in edits.sides(d))
                if existed != exists and not (d.gap.kind == "required" and existed):
                    parent = d.gap.path[:-1], d.when
                    (removed if existed else added).setdefault(parent, {})[name] = d
        return {
            old: new
            for parent, olds in removed.items()
            for old, new in self._paired(olds, added.get(parent, {}))
        }

    def _paired(
        self, olds: dict[str, Difference], news: dict[str, Difference]
    ) -> Iterator[tuple[Difference, Difference]]:
        """By a similar name, or else as the only required field of its type on each side."""
        if len(olds) * len(news) >= _MAX_NAMES_COMPARED:
            return
        for name, old in olds.items():
            match = nearest(name, news)
            if match is None and len(olds) == len(news) == 1:
                match = next((n for n, new in news.items() if self._are_alike(old, new)), None)
            if match is not None:
                yield old, news.pop(match)

    def _are_alike(self, old: Difference, new: Difference) -> bool:
        required = all(
            any(o.gap.kind == "required" for o in self._at[d.gap.path]) for d in (old, new)
        )
        return required and signature(edits.sides(old)[0]) == signature(edits.sides(new)[1])

    def _is_redundant(self, d: Difference) -> bool:
        """Whether another difference describes the same edit better."""
        gap, siblings = d.gap, self.siblings(d)
        if self._is_inside(gap.path, MEDIA):
            return True
        if gap.keyword == MEDIA:
            return any(map(self.is_risky, siblings))
        if gap.kind == "annotation":
            return _follows_from(gap, {other.gap.kind for other in siblings})
        if UNDECLARED in (gap.kind, gap.keyword) and self._is_inside(gap.path, WHOLE):
            return True
        return self._is_implied(d, siblings)

    def _is_implied(self, d: Difference, siblings: list[Difference]) -> bool:
        """Whether a difference in what is accepted follows from one of its siblings."""
        of_the_field = [other for other in siblings if other.gap.kind in _FIELD_KINDS]
        risky = [other for other in siblings if self.is_risky(other)]
        if d.gap.kind == "required":
            # A field that came or went says so itself, unless callers must now send it.
            return bool(of_the_field) and not (self.incoming and d.lost)
        if self.is_risky(d):
            return not self.incoming and any(other.lost for other in of_the_field)
        if d.gap.kind in _FIELD_KINDS:
            return self.incoming and not d.lost and bool(risky)
        return bool(of_the_field) or any(_are_one_edit(other, d) for other in risky)

    def _is_inside(self, path: Path, keyword: str) -> bool:
        """Whether a value around this place has a difference with this keyword."""
        around = (d for depth in range(len(path)) for d in self._at.get(path[:depth], ()))
        return any(d.gap.keyword == keyword for d in around)


def _follows_from(annotation: Gap, kinds: set[Kind]) -> bool:
    """Whether an annotation only came or went along with a sibling of one of these kinds."""
    if annotation.right and (annotation.left or annotation.keyword == "description"):
        return False
    causes = {"required"} if annotation.keyword == "default" else {"type", "variant"}
    return bool(kinds & causes)


def _are_one_edit(risky: Difference, other: Difference) -> bool:
    kinds = {risky.gap.kind, other.gap.kind}
    if kinds == {"limit"}:
        return risky.gap.keyword == other.gap.keyword or risky.gap.keyword == "enum"
    return "required" not in kinds and kinds != {"variant"}


def _is_generated_title(gap: Gap) -> bool:
    if gap.keyword != "title" or not gap.path:
        return False
    return all(is_respelling(str(title), str(gap.path[-1])) for title in (*gap.left, *gap.right))


def is_respelling(title: str, name: str) -> bool:
    """Whether a title says no more than a name, as pydantic's "Issue Key" for `issue_key`."""
    return title.isascii() and "".join(words(title)).lower() == "".join(words(name)).lower()
