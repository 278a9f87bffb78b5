"""Patterns that JavaScript takes, and that the validator refuses or reads otherwise, respelled."""

import re

from actionspec.schema.validate import validator

_ESCAPE = r"\\[pPux]\{[^{}]*\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\."
_MEMBER = re.compile(rf"{_ESCAPE}|[^\]]", re.DOTALL)
_TOKEN = re.compile(rf"(\[\^?)((?:{_MEMBER.pattern})*+)(\]?)|{_ESCAPE}|\{{[\d,]+\}}|.", re.DOTALL)
_SET = re.compile(r"\\[dDwWsS]|\\[pP]\{.*")
# To the validator, these two are word boundaries.
_ANGLES = {r"\<": "<", r"\>": ">"}
_BRACES = {"{": r"\{", "}": r"\}"}


def portable(pattern: str) -> str | None:
    """The pattern itself if it needs no change, and None if no spelling of it compiles."""
    tokens = list(_TOKEN.finditer(pattern))
    if _compiles(pattern) and not any(token[0] in _ANGLES for token in tokens):
        return pattern
    respelled = "".join(
        t[1] + _members(t[2]) + t[3] if t[1] else (_ANGLES | _BRACES).get(t[0], t[0])
        for t in tokens
    )
    return respelled if _compiles(respelled) else None


def _members(text: str) -> str:
    r"""The inside of `[...]`. A dash beside a set, as in `\w-.`, makes no range."""
    waiting, written = _MEMBER.findall(text)[::-1], []
    while waiting:
        joined = len(waiting) > 2 and waiting[-2] == "-"
        ends = [waiting.pop() for _ in range(3 if joined else 1)][::2]
        dash = r"\-" if any(map(_SET.fullmatch, ends)) else "-"
        written.append(dash.join(r"\-" if end == "-" else _ANGLES.get(end, end) for end in ends))
    return "".join(written)


def _compiles(pattern: str) -> bool:
    try:
        validator({"pattern": pattern})
    except ValueError:
        return False
    return True
