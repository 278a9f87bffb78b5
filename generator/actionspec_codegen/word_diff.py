"""The edit of a description, word by word.

Models obey descriptions, so no changed word is ever left out. Only unchanged runs are shortened.
"""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from .quoting import code

_CONTEXT = 4
_MAX_COMPARISONS = 10**6


class Rewording(NamedTuple):
    """How a text changed. `wording` reads as: `Close an` [-`issue.`-] {+`open issue.`+}."""

    wording: str
    edits: list[tuple[str, str]]
    """Each removed and added run, without the words around it."""


def rewording(old: str, new: str) -> Rewording:
    was, now = _words(old), _words(new)
    if not (hunks := _hunks(was, now)):
        return Rewording("changed only in its spacing", [])
    edits = [(" ".join(was[gone]), " ".join(now[come])) for gone, come in hunks]
    if not was or not now:
        removed, added = edits[0]
        return Rewording(f"{'added' if now else 'removed'}: {code(added or removed, None)}", edits)
    shown: list[str] = []
    end = 0
    for (gone, _), (removed, added) in zip(hunks, edits, strict=True):
        shown += _context(was[end : gone.start], after_an_edit=bool(shown), before_an_edit=True)
        # The marks stand outside the code spans, where no description can forge them.
        shown += [f"[-{code(removed, None)}-]"] if removed else []
        shown += [f"{{+{code(added, None)}+}}"] if added else []
        end = gone.stop
    shown += _context(was[end:], after_an_edit=True, before_an_edit=False)
    return Rewording(f"changed: {' '.join(shown)}", edits)


def _words(text: str) -> list[str]:
    # Any other white space stays inside a word, where it is shown as an escape.
    return re.findall(r"[^ \t\r\n]+", text)


def _hunks(was: list[str], now: list[str]) -> list[tuple[slice, slice]]:
    """The runs that differ. Runs with a word or two between them read better as one."""
    start = _shared(was, now)
    end = _shared(was[start:][::-1], now[start:][::-1])
    was, now = was[start : len(was) - end], now[start : len(now) - end]
    if len(was) * len(now) > _MAX_COMPARISONS:
        return [(slice(start, start + len(was)), slice(start, start + len(now)))]
    hunks: list[tuple[slice, slice]] = []
    for tag, *bounds in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        old_from, old_to, new_from, new_to = (start + bound for bound in bounds)
        if tag == "equal":
            continue
        if hunks and old_from - hunks[-1][0].stop <= 2:
            old_from, new_from = (run.start for run in hunks.pop())
        hunks.append((slice(old_from, old_to), slice(new_from, new_to)))
    return hunks


def _shared(was: list[str], now: list[str]) -> int:
    """How many words both start with."""
    differing = (n for n, (old, new) in enumerate(zip(was, now, strict=False)) if old != new)
    return next(differing, min(len(was), len(now)))


def _context(words: list[str], *, after_an_edit: bool, before_an_edit: bool) -> list[str]:
    head = words[:_CONTEXT] if after_an_edit else []
    tail = words[-_CONTEXT:] if before_an_edit else []
    kept = words if len(words) <= len(head) + len(tail) + 1 else [*head, "…", *tail]
    return [code(" ".join(kept))] if kept else []
