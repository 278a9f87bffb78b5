"""The words of a name, and the nearest known name to a mistyped one."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST = 128
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")


def words(name: str) -> list[str]:
    """The ASCII words of a name in any case style."""
    return _WORD.findall(name)


def nearest(word: str, known: Iterable[str]) -> str | None:
    if len(word) > _LONGEST:
        return None
    folded = {_fold(name): name for name in known}
    matches = get_close_matches(_fold(word), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
