"""The words of a name, and the nearest known name to a mistyped one."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST = 128
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_CREDENTIALS = frozenset(
    {"password", "passwd", "pwd", "passphrase", "secret", "credential", "credentials"}
    | {"apikey", "privatekey", "accesstoken", "authorization", "otp", "totp", "cvc", "cvv"}
)
_SECRET_KEYS = frozenset({"api", "private", "secret", "access", "signing", "encryption", "auth"})
_NOT_CREDENTIALS = frozenset(
    {"page", "next", "previous", "prev", "continuation", "continue", "cursor", "pagination"}
    | {"sync", "resume", "progress", "idempotency", "max", "per", "stop"}
)
"""Words that make a `token` a place in a list, or a unit of text."""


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


def names_a_credential(name: str) -> bool:
    """Whether a field is named like `password` or `apiKey`, and unlike `page_token`."""
    parts = [word.lower() for word in words(name)]
    while parts[1:] and parts[-1] in ("value", "confirmation", "confirm", "hash", "plain"):
        parts.pop()
    match parts:
        case [*before, "token"]:
            return not _NOT_CREDENTIALS.intersection(before)
        case [*_, kind, "key"]:
            return kind in _SECRET_KEYS
        case [*_, last]:
            return last in _CREDENTIALS
    return False
