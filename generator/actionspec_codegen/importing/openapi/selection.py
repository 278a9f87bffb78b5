"""Which operations the options of `codegen import` name."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NoReturn

from actionspec.spelling import nearest

from ...sources.errors import SourceError
from .operations import Operation


def chosen(
    operations: dict[str, Operation],
    only: Sequence[str],
    tags: Sequence[str],
    exclude: Sequence[str],
) -> dict[str, Operation]:
    """Returns the operations that match any `--only` or `--tag`, and no `--exclude`."""
    found = matching(operations, "--only", only)
    for tag in tags:
        matches = {a for a, o in operations.items() if tag.casefold() in map(str.casefold, o.tags)}
        found |= matches or _no_match(
            "--tag", tag, [t for o in operations.values() for t in o.tags]
        )
    kept = (found or set(operations)) - matching(operations, "--exclude", exclude)
    if not kept:
        raise SourceError("--exclude leaves no operation to import")
    return {action: operation for action, operation in operations.items() if action in kept}


def matching(operations: dict[str, Operation], option: str, patterns: Sequence[str]) -> set[str]:
    """Returns the actions whose name, id or route matches a glob. Each glob must match one."""
    found: set[str] = set()
    for pattern in patterns:
        glob = re.sub(r"^[A-Za-z]+(?= +[/*])", lambda method: method[0].upper(), pattern.strip())
        glob = f"* {glob}" if glob.startswith("/") else glob
        matches = {
            action
            for action, operation in operations.items()
            if any(fnmatchcase(text, glob) for text in (action, operation.id, operation.route))
        }
        known = [text for o in operations.values() for text in (o.id, o.route) if text]
        found |= matches or _no_match(option, pattern, known)
    return found


def _no_match(option: str, word: str, known: list[str]) -> NoReturn:
    some = list(dict.fromkeys(known))
    more = ", …" if len(some) > 8 else ""
    hint = f"there are {', '.join(some[:8])}{more}" if some else "there are none"
    hint = f"did you mean {meant}?" if (meant := nearest(word, some)) else hint
    if option != "--tag" and any(text.startswith(word) for text in some):
        hint = f"did you mean '{word}*'?"
    elif "," in word:
        hint = "repeat the option for each value"
    raise SourceError(f"{option} {word} matches no operation; {hint}")
