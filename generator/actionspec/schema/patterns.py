"""The tokens of an ECMAScript regular expression, and what they tell about its cost."""

import re
from functools import lru_cache

CODE = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
"""An escape that gives a character by its number."""
ESCAPE = rf"\\[pPux]\{{[^{{}}]*\}}|{CODE}|\\."
REPEAT = r"([*+?]|\{\d+(?:,\d*)?\})\??"
"""A quantifier, greedy or lazy. The group leaves out a lazy one's `?`."""

_MEMBER = re.compile(rf"{ESCAPE}|[^\]]", re.DOTALL)
_TOKEN = re.compile(
    rf"\[\^?(?:{_MEMBER.pattern})*+\]?|{ESCAPE}|\(\?[a-z]+\)"
    rf"|\(\?(?:[a-z]*:|<?[=!]|P?<\w+>)|{REPEAT}|.",
    re.DOTALL,
)
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_BACKREFERENCE = re.compile(r"\\[1-9k]")
_UNBOUNDED = re.compile(r"(?:[*+]|\{\d+,\})\??")


def tokens(pattern: str) -> list[str]:
    """Each whole `[class]`, escape, opening of a group, quantifier and other character."""
    return [match[0] for match in _TOKEN.finditer(pattern)]


def class_members(token: str) -> list[str]:
    """The characters and escapes between the brackets of a `[class]`, after any `^`."""
    return _MEMBER.findall(token[1:-1].removeprefix("^"))


@lru_cache(maxsize=1024)
def has_lookaround(pattern: str) -> bool:
    return any(token in _LOOKAROUNDS for token in tokens(pattern))


@lru_cache(maxsize=1024)
def backtracks(pattern: str) -> bool:
    """Whether it is beyond the engine that matches in linear time."""
    return has_lookaround(pattern) or any(map(_BACKREFERENCE.fullmatch, tokens(pattern)))


@lru_cache(maxsize=1024)
def rescans(pattern: str) -> bool:
    """Whether a lookaround inside a group may read to the text's end each time it repeats."""
    opened: list[str] = []
    for token in tokens(pattern):
        if token == ")":
            del opened[-1:]
        elif token.startswith("(") and not token.endswith(")"):
            opened.append(token)
        elif _UNBOUNDED.fullmatch(token) and any(group in _LOOKAROUNDS for group in opened[1:]):
            return True
    return False
