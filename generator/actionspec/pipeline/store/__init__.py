"""Where a server keeps what outlives a call: in SQLite, as a file or in memory, or in Redis."""

import hashlib
import os
import re
from pathlib import Path

from ...contract import Action
from .base import Pool, Share, Store, StoreError, StoreFull, retry_on_outage
from .seal import Seal
from .sqlite import SqliteStore

__all__ = ["Pool", "Seal", "Share", "Store", "StoreError", "StoreFull", "retry_on_outage"]

MEMORY = "memory"
SECRET_VARIABLE = "ACTIONSPEC_SECRET"
_REDIS_SCHEMES = ("redis://", "rediss://", "redis+unix://")
_NOT_A_PATH = re.compile(
    r"(?i).*://|(redis[a-z+]*|sqlite3?|file|):|rediss?//|[^/\\]*:\d+(/\d*)?$|$"
)
"""A URL, whole or mistyped, a host and port, or `:memory:`.

Taken for a file, it would give each replica a store of its own, and a retry would write again.
"""


def needs_store(action: Action) -> bool:
    """Whether its calls leave something that a later call must find."""
    sealed = action.binding_spec.needs_store
    asks = action.approval != "never"
    return bool(needs_durability(action) or action.rate_limit or asks or sealed)


def needs_durability(action: Action) -> bool:
    """Whether a write could run twice, or be lost, if the store forgot something."""
    return bool(action.idempotency_key or action.task)


def default_path(package: Path) -> Path:
    """The file of a package that is given no `--store`."""
    from platformdirs import user_state_path

    digest = hashlib.sha256(os.fsencode(package.resolve())).hexdigest()[:16]
    return user_state_path("actionspec", appauthor=False) / f"{package.name}-{digest}.sqlite"


def absolute(location: str) -> str:
    """A store's location as it can be given to a process in any folder, and without a shell."""
    is_path = location != MEMORY and not _NOT_A_PATH.match(location)
    return os.path.abspath(os.path.expanduser(location)) if is_path else location


def create_store(
    location: str | os.PathLike[str] | None, actions: list[Action], *, trusted: bool = False
) -> Store:
    """The store for a server of these actions. Raises ValueError if it can never work."""
    location = MEMORY if location is None else os.fspath(location)
    if location.startswith(_REDIS_SCHEMES):
        return _redis(location, any(map(needs_durability, actions)), trusted)
    if _NOT_A_PATH.match(location):
        raise ValueError(
            "--store takes the path of a SQLite file, `memory`, or a URL that starts with "
            "redis://, rediss:// or redis+unix://"
        )
    if location == MEMORY or not any(map(needs_store, actions)):
        return SqliteStore(None)
    secret = _secret() if os.environ.get(SECRET_VARIABLE) else None
    return SqliteStore(Path(absolute(location)), secret)


def _secret() -> str:
    secret = os.environ.get(SECRET_VARIABLE, "")
    if len(secret) < 32:
        raise ValueError(
            f"a store needs the same {SECRET_VARIABLE} on every replica, of 32 characters "
            'or more: python -c "import secrets; print(secrets.token_hex(32))"'
        )
    return secret


def _redis(url: str, durable: bool, trusted: bool) -> Store:
    secret = _secret()
    try:
        from .redis import RedisStore
    except ModuleNotFoundError:
        raise ValueError("a store in Redis needs the `redis` extra of actionspec") from None
    try:
        return RedisStore(secret, url, durable=durable, trusted=trusted)
    except ValueError:
        # The parser's own message may quote a part of the password.
        raise ValueError("the store's URL is malformed; percent-encode its password") from None
