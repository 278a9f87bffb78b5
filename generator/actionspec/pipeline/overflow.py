"""A result that is larger than `maxResultBytes`: the end that is kept, or how to ask for less."""

from typing import Any, Literal

from .. import jsontext
from ..contract.upstreams import FIELDS
from ..schema.paths import largest_paths

_PATHS_NAMED = 6


def cut_to_fit(text: str, limit: int, end: Literal["head", "tail"]) -> str | None:
    """That end of a text, and a line that says how much is gone. None if not even that fits."""
    data = text.encode()

    def notice(cut: int) -> str:
        return (
            f"\n[{cut} more bytes were cut]"
            if end == "head"
            else f"[{cut} earlier bytes were cut]\n"
        )

    if (room := limit - len(notice(len(data)))) <= 0:
        return None
    # A character that the cut splits is dropped.
    kept = (data[:room] if end == "head" else data[-room:]).decode(errors="ignore")
    line = notice(len(data) - len(kept.encode()))
    return kept + line if end == "head" else line + kept


def fields_advice(result: Any) -> str:
    """Sentences that name a result's largest paths, and suggest `_fields`."""
    largest = largest_paths(result, _PATHS_NAMED)
    paths = ", ".join(f"`{jsontext.cut(path)}` ({size} bytes)" for path, size in largest)
    return paths and f" Its largest paths are {paths}. List only the paths you need in `{FIELDS}`."
