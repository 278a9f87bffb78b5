"""The names of actions, fields and files."""

import hashlib
import re
import unicodedata
from collections.abc import Container

from actionspec.spelling import words

from ...names import romanised
from .operations import Operation

MAX_NAME_LENGTH = 64
"""Model APIs refuse a longer name for a tool or for a field."""


def action_name(operation: Operation) -> str:
    """Returns the operation's id in a form that hosts accept, or a name made of its route."""
    name = _sanitised(operation.id)
    if not name:
        path = re.sub(r"\{([^{}]*)\}", r"by_\1", operation.path)
        name = _sanitised(f"{operation.method.lower()}_{path.lstrip('/')}")
    return _truncated(name)


def field_name(wanted: str, place: str, taken: Container[str]) -> str:
    """Returns a name that hosts accept. One that is taken gets its place as a suffix."""
    name = wanted
    # A placeholder with one of these prefixes would read as something other than a field.
    if not re.fullmatch(r"(?!settings\.|caller\.)[A-Za-z0-9_.-]+", wanted):
        name = _sanitised(wanted) or "field"
    candidate, number = _truncated(name), 1
    while candidate in taken:
        candidate = _truncated(f"{name}_{place}{number if number > 1 else ''}")
        number += 1
    return candidate


def snake_case(text: str) -> str:
    return "_".join(words(_sanitised(text))).lower()


def file_stems(operations: list[Operation]) -> list[str]:
    """Returns each operation's first tag, or else the first step that sets its path apart."""
    paths = [[step for step in o.path.split("/") if step and "{" not in step] for o in operations]
    shared = 0
    while all(len(p) > shared + 1 and p[shared] == paths[0][shared] for p in paths):
        shared += 1
    stems = []
    for operation, path in zip(operations, paths, strict=True):
        steps = [step for step in path[shared:] if not re.fullmatch(r"api|v\d[\w.]*", step)]
        stems.append(snake_case([*operation.tags, *steps, ""][0])[:MAX_NAME_LENGTH])
    return stems


def _sanitised(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", romanised(text))
    unaccented = "".join(c for c in ascii_text if not unicodedata.combining(c))
    if re.fullmatch(r"[A-Za-z0-9_-]+", unaccented):
        return unaccented
    return re.sub(r"_*[^A-Za-z0-9_-]+_*", "_", unaccented).strip("_")


def _truncated(name: str) -> str:
    """Cuts a long name. The digest keeps it apart from others that start alike, in any import."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{name[: MAX_NAME_LENGTH - 7].rstrip('_-')}_{digest}"
