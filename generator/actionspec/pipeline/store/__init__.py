"""Where rate limits, approvals and idempotency keys are kept: in memory, or in a shared Redis."""

import os
import secrets

from .base import Store, StoreFull
from .memory import MemoryStore
from .seal import Seal

__all__ = ["SECRET_VARIABLE", "Seal", "Store", "StoreFull", "create_store"]

SECRET_VARIABLE = "ACTIONSPEC_SECRET"


def create_store(url: str | None) -> Store:
    """The Redis at this URL, or else this process's memory. Nothing is contacted yet."""
    if url is None:
        return MemoryStore(secrets.token_hex(32))
    if not url.startswith(("redis://", "rediss://", "redis+unix://")):
        raise ValueError("a store's URL starts with redis://, rediss:// or redis+unix://")
    secret = os.environ.get(SECRET_VARIABLE, "")
    if len(secret) < 32:
        raise ValueError(
            f"a store needs the same {SECRET_VARIABLE} on every replica, of 32 characters "
            'or more: python -c "import secrets; print(secrets.token_hex(32))"'
        )
    try:
        from .redis import RedisStore
    except ModuleNotFoundError:
        raise ValueError("a store needs the `redis` extra of actionspec") from None
    try:
        return RedisStore(secret, url)
    except ValueError:
        # The parser's own message may quote a part of the password.
        raise ValueError("the store's URL is malformed; percent-encode its password") from None
