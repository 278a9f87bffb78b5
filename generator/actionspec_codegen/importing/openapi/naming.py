"""The names of actions, fields and files, and what an operation's name says about it."""

import hashlib
import re
import unicodedata
from collections.abc import Container

from actionspec.text.spelling import words

from .operations import Operation

LONGEST = 64
"""Model APIs refuse a longer name for a tool or for a field."""

_READS = {"get", "list", "search", "find", "read", "fetch", "retrieve", "describe", "show", "view"}
_READS |= {"check", "query", "download", "is", "has", "count", "lookup", "compare", "head"}
_ALWAYS_WRITES = {"logout", "signout", "logoff", "login", "signin", "delete", "remove", "destroy"}
_ALWAYS_WRITES |= {"revoke", "unsubscribe", "cancel", "reset", "restart", "reboot", "shutdown"}
_ALWAYS_WRITES |= {"purge", "enable", "disable", "activate", "deactivate", "create", "send"}
_WRITES = _ALWAYS_WRITES | {"update", "add", "set", "start", "stop", "execute", "approve"}
_WRITES |= {"reject", "confirm", "clear", "kill", "submit", "subscribe", "upload", "edit"}
_WRITES |= {"uninstall", "publish", "unpublish", "invalidate", "terminate", "modify"}


def action_name(operation: Operation) -> str:
    """Returns the operation's id in a form that hosts accept, or a name made of its route."""
    name = _accepted(operation.id)
    if not name:
        path = re.sub(r"\{([^{}]*)\}", r"by_\1", operation.path)
        name = _accepted(f"{operation.method.lower()}_{path.lstrip('/')}")
    return _short(name)


def field_name(wanted: str, place: str, taken: Container[str]) -> str:
    """Returns a name that hosts accept. One that is taken gets its place as a suffix."""
    name = wanted
    # A placeholder with one of these prefixes would read as something other than a field.
    if not re.fullmatch(r"(?!settings\.|caller\.)[A-Za-z0-9_.-]+", wanted):
        name = _accepted(wanted) or place
    candidate, number = _short(name), 1
    while candidate in taken:
        candidate = _short(f"{name}_{place}{number if number > 1 else ''}")
        number += 1
    return candidate


def snake_case(text: str) -> str:
    return "_".join(words(_accepted(text))).lower()


def file_stems(operations: list[Operation]) -> list[str]:
    """Returns each operation's first tag, or else the first step that sets its path apart."""
    paths = [[step for step in o.path.split("/") if step and "{" not in step] for o in operations]
    shared = 0
    while all(len(p) > shared + 1 and p[shared] == paths[0][shared] for p in paths):
        shared += 1
    stems = []
    for operation, path in zip(operations, paths, strict=True):
        steps = [step for step in path[shared:] if not re.fullmatch(r"api|v\d[\w.]*", step)]
        stems.append(snake_case([*operation.tags, *steps, ""][0])[:LONGEST])
    return stems


def is_read_only(operation: Operation) -> bool:
    """Whether it is a GET or a HEAD that is not named like a write, as a logout is."""
    if operation.method not in ("GET", "HEAD"):
        return False
    last_step = re.split("[/:.]", operation.path.partition("#")[0].rstrip("/"))[-1]
    if "".join(words(last_step)).lower() in _ALWAYS_WRITES and "{" not in last_step:
        return False
    name = operation.id.rpartition("/")[2] or last_step.partition("{")[0]
    spaced = re.sub(r"\b(log|sign) (out|off|in)\b", r"\1\2", " ".join(words(name)).lower())
    verbs = [word for word in spaced.split() if word in _READS | _WRITES]
    # A reading verb anywhere wins over a noun such as the `set` of `rule_set_list`.
    return not verbs or any(verb in _READS for verb in verbs)


def _accepted(text: str) -> str:
    ascii_text = unicodedata.normalize("NFKD", text)
    unaccented = "".join(c for c in ascii_text if not unicodedata.combining(c))
    if re.fullmatch(r"[A-Za-z0-9_-]+", unaccented):
        return unaccented
    return re.sub(r"_*[^A-Za-z0-9_-]+_*", "_", unaccented).strip("_")


def _short(name: str) -> str:
    """Cuts a long name. The digest keeps it apart from others that start alike, in any import."""
    if len(name) <= LONGEST:
        return name
    return f"{name[: LONGEST - 7].rstrip('_-')}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
