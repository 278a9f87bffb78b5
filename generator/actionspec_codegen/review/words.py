"""Values and types as a message shows them: short, on one line, and never more than text."""

import json
from collections.abc import Sequence
from typing import Any

from actionspec.sampling.cases import KINDS, Case, Parts, cases, other_keys

from .. import markdown
from ..diagnostics import printable
from ..spec.expression import FORMAT_TYPES

_LONGEST = 120
_LISTED = 5


def code(text: str, longest: int = _LONGEST) -> str:
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return markdown.code(inert(short))


def inert(text: str) -> str:
    # GitHub's runner obeys `##[command]` wherever it stands in a line of a log.
    return printable(text).replace("##[", "##\\u005b")


def as_json(value: Any) -> str:
    """JSON that survives being made one line of printable text."""
    text = json.dumps(value, ensure_ascii=False).replace("  ", " \\u0020")
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def value(shown: Any) -> str:
    return code(as_json(shown))


def series(words: Sequence[str], last: str = "and") -> str:
    if len(words) > _LISTED:
        return f"{', '.join(words[: _LISTED - 1])} {last} {len(words) - _LISTED + 1} more"
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def rewording(old: str, new: str) -> str:
    """Two texts from just before where they part, so that a long one still shows its edit."""
    if not old or not new:
        return f"added: {code(new)}" if new else "removed"
    shared = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    shared = min(len(old), len(new)) if shared is None else shared
    start = old.rfind(" ", 0, shared - 15) + 1 if shared > 40 else 0
    before, after = (code("…" * bool(start) + text[start:], 80) for text in (old, new))
    return f"changed from {before} to {after}"


def type_of(parts: Parts, levels: int = 2) -> str:
    """As the spec language would write it."""
    found = cases(parts, conditions=False)
    if [shape(case, 0) for case in found] == [*KINDS[:-1], "list"]:
        return "any"
    found.sort(key=lambda case: case.kind == "null")
    return " | ".join(dict.fromkeys(shape(case, levels) for case in found)) or "nothing"


def shape(case: Case, levels: int = 2) -> str:
    if case.listed is not None and case.kind != "null":
        return " | ".join(map(as_json, case.listed))
    if case.kind == "string" and (formats := case.stated("format")):
        return FORMAT_TYPES.get(formats[0], f"string ({formats[0]})")
    if case.kind == "number":
        return "integer" if case.integral else "number"
    if case.kind == "array" and case.prefix and levels:
        items = [
            type_of(case.item(index), levels - 1) for index in range(min(case.prefix, _LISTED))
        ]
        more = case.prefix > _LISTED or (case.most > case.prefix and cases(case.item(case.prefix)))
        return "[" + ", ".join(items + ["…"] * bool(more)) + "]"
    if case.kind == "array":
        return f"list<{type_of(case.item(case.prefix), levels - 1)}>" if levels else "list"
    if case.kind == "object" and case.names:
        names = [name + "?" * (name not in case.required) for name in case.names]
        return "{" + ", ".join(names[:_LISTED] + ["…"] * (len(names) > _LISTED)) + "}"
    if case.kind == "object" and levels:
        rest = type_of(tuple(p for part in case.parts for p in other_keys(part)), levels - 1)
        return {"any": "object", "nothing": "{}"}.get(rest, f"map<{rest}>")
    return case.kind
