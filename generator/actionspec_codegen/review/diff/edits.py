"""A difference as an edit from the old schema to the new: its identity and its wording."""

from typing import Any

from actionspec.schema.node import Nodes
from actionspec.schema.samples.cases import cases
from actionspec.schema.samples.notation import type_of
from actionspec.schema.walk import MEDIA

from ...quoting import code, series, value
from ...word_diff import Rewording, rewording
from ..compare.differences import Difference
from ..compare.gap import Gap
from ..compare.identity import case_signature, serialized, signature

_BOUNDS = ("min", "max")
_UNWORDED = ("not", "contains", "propertyNames", "patternProperties", "dependencies", "$ref")


def sides(difference: Difference) -> tuple[Nodes, Nodes]:
    """The old schema and the new one, at the place of the difference."""
    left, right = difference.gap.schemas
    return (left, right) if difference.lost else (right, left)


def facts(difference: Difference) -> Any:
    """The JSON that a change's id is a digest of. It omits wording, order and type names."""
    gap = difference.gap
    if gap.kind == "variant":
        said: Any = sorted({case_signature(each.subjects[0]) for each in difference.gaps})
    elif gap.kind == "annotation" or (gap.kind == "limit" and gap.keyword != "enum"):
        said = [gap.keyword, gap.left, gap.right]
    else:
        said = sorted({serialized(list(map(signature, each.schemas))) for each in difference.gaps})
    return [[list(map(str, way)) for way in difference.when], difference.lost, said]


def cause(difference: Difference, wording: str) -> Any:
    """What is the same wherever this edit shows: at each use of a type, or in each tool."""
    gap = difference.gap
    if gap.keyword == "title" and not any(" " in title for title in gap.left + gap.right):
        # A title of one word is the name of a class, which a generator wrote.
        return "title"
    if gap.keyword in ("description", "title"):
        return [gap.keyword, _rewording(gap).edits]
    if gap.overlap:
        return "overlap"
    if gap.field is not None:
        added = gap.kind != "required" and not difference.lost
        schema = gap.schemas[1 if gap.kind == "required" else 0]
        return [gap.field, wording if added else signature(schema)]
    if gap.kind == "type" and gap.left:
        ours, theirs = ({case.kind for case in cases(parts)} for parts in gap.schemas)
        return [gap.left, sorted(theirs - ours)]
    if gap.kind == "values":
        return sorted(map(serialized, gap.left))
    return wording if gap.left is gap.right is None else [gap.keyword, gap.left, gap.right]


def _rewording(gap: Gap) -> Rewording:
    return rewording(*(" ".join(map(str, said)) for said in (gap.left, gap.right)))


def condition(difference: Difference) -> str:
    """The clause that says in which variants it holds, or nothing if it holds in all."""
    if not (ways := difference.when):
        return ""
    subject = ways[0][0].subject
    if all(len(way) == 1 and way[0].subject == subject for way in ways):
        return f" when {subject} {series([way[0].predicate for way in ways], 'or')}"
    return f" when {series([' and '.join(map(str, way)) for way in ways], 'or')}"


def described(parts: Nodes) -> str:
    """A new field's type and its description, which reaches the model like any other."""
    texts = dict.fromkeys(text for case in cases(parts) for text in case.stated("description"))
    return code(type_of(parts)) + (f": {code(' '.join(texts), None)}" if texts else "")


def of_type(difference: Difference) -> str:
    was, now = map(type_of, sides(difference))
    if was == now:
        return f"is still {code(now)}, but of another shape"
    return f"changed from {code(was)} to {code(now)}"


def values(difference: Difference) -> str:
    return series(list(map(value, difference.gap.left)))


def of_limit(difference: Difference) -> str:
    gap, lost = difference.gap, difference.lost
    was, now = (gap.left, gap.right) if lost else (gap.right, gap.left)
    match gap.keyword:
        case "enum":
            return of_type(difference)
        case "additionalProperties":
            which = f" that match {series(list(map(code, gap.left)))}" if gap.left else ""
            return f"{'no longer' if lost else 'now'} allows other keys{which}"
        case "choice":
            ways = [" with ".join(map(code, names)) for names in gap.right]
            return f"{'now' if lost else 'no longer'} needs {series(ways, 'or')}"
        case "schema":
            return "changed, and is too large or too dynamic to compare"
        case "not" if gap.overlap:
            verb = "now refuses" if lost else "no longer refuses"
            return f"{verb} some values that fit two members of its `oneOf`"
        case "not":
            return f"{'now' if lost else 'no longer'} refuses what fits {value(gap.right)}"
    return _of_keyword(gap, was, now)


def _of_keyword(gap: Gap, was: Any, now: Any) -> str:
    keyword = f"`{gap.keyword}`"
    if gap.keyword in _UNWORDED or gap.keyword.startswith(("unevaluated", "anyOf", "oneOf")):
        verb = "changed" if was and now else "added" if now else "removed"
        return f"had its {keyword} rule {verb}"
    if was is None or now is None:
        verb = "now has" if was is None else "no longer has"
        return f"{verb} {keyword} {_limit(gap.keyword, now if was is None else was)}"
    return (
        f"had its {keyword} changed from {_limit(gap.keyword, was)} to {_limit(gap.keyword, now)}"
    )


def of_annotation(difference: Difference) -> str:
    gap = difference.gap
    if gap.keyword in ("description", "title"):
        return f"had its {gap.keyword} {_rewording(gap).wording}"
    if gap.keyword == MEDIA:
        return of_type(difference)
    was, now = (series([value(each, None) for each in said]) for said in (gap.left, gap.right))
    name = "default" if gap.keyword == "default" else f"`{gap.keyword}`"
    if was and now:
        return f"had its {name} changed from {was} to {now}"
    return f"now has the {name} {now}" if now else f"no longer has the {name} {was}"


def _limit(keyword: str, limit: Any) -> str:
    if keyword.startswith(_BOUNDS) and isinstance(limit, dict):
        return f"{_limit(keyword, limit['exclusive'])} (exclusive)"
    return code(limit) if isinstance(limit, str) else value(limit)
