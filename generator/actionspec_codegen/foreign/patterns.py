"""Respells a JavaScript regular expression that our validator would refuse or read differently."""

import re

from actionspec.schema.patterns import class_members, tokens
from actionspec.schema.validate import validator

_SET = re.compile(r"\\[dDwWsS]|\\[pP]\{.*")
# To the validator, these two are word boundaries.
_ANGLES = {r"\<": "<", r"\>": ">"}
_LITERALS = _ANGLES | {"{": r"\{", "}": r"\}"}


def portable(pattern: str) -> str | None:
    """The pattern itself if it needs no change, and None if no spelling of it compiles."""
    parts = tokens(pattern)
    if _compiles(pattern) and _ANGLES.keys().isdisjoint(parts):
        return pattern
    respelled = "".join(
        _class(part) if part[0] + part[-1] == "[]" else _LITERALS.get(part, part) for part in parts
    )
    return respelled if _compiles(respelled) else None


def _class(token: str) -> str:
    r"""A `[class]` respelled. A dash beside a set, as in `[\w-.]`, makes no range."""
    waiting, written = class_members(token)[::-1], ["[^" if token.startswith("[^") else "["]
    while waiting:
        joined = len(waiting) > 2 and waiting[-2] == "-"
        ends = [waiting.pop() for _ in range(3 if joined else 1)][::2]
        dash = r"\-" if any(map(_SET.fullmatch, ends)) else "-"
        written.append(dash.join(r"\-" if end == "-" else _ANGLES.get(end, end) for end in ends))
    return "".join(written) + "]"


def _compiles(pattern: str) -> bool:
    try:
        validator({"pattern": pattern})
    except ValueError:
        return False
    return True
