"""The nearest known name to a mistyped one."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST = 128


def nearest(word: str, known: Iterable[str]) -> str | None:
    if len(word) > _LONGEST:
        return None
    folded = {_fold(name): name for name in known}
    matches = get_close_matches(_fold(word), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def _fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
