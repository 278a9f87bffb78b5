"""Counters for rate limits and approvals: in memory, or in a Redis that replicas share."""

import os
import secrets
import time
from functools import cached_property
from typing import TYPE_CHECKING

import anyio.to_thread

from .memory import Memory

if TYPE_CHECKING:
    from limits.storage import RedisStorage

SECRET_VARIABLE = "ACTIONSPEC_SECRET"

_SECONDS_TO_ANSWER = 2
# A ticket is a counter that starts here. If the store loses it, the counter starts again from
# zero and never comes back up, so forgetting refuses an approval rather than repeating it.
_ISSUED = 2**40


class Store:
    def __init__(self, url: str | None) -> None:
        self.shared = url is not None
        self.secret = os.environ.get(SECRET_VARIABLE, "") if url else secrets.token_hex(32)
        self._memory = Memory()
        self._redis: RedisStorage | None = None
        if url is not None:
            if not url.startswith(("redis://", "rediss://", "redis+unix://")):
                raise ValueError("a store's URL starts with redis://, rediss:// or redis+unix://")
            if len(self.secret) < 32:
                raise ValueError(
                    f"a store needs the same {SECRET_VARIABLE} on every replica, of 32 characters "
                    'or more: python -c "import secrets; print(secrets.token_hex(32))"'
                )
            self._redis = _connect(url)

    async def issue(self, ticket: str, seconds: int) -> None:
        await self._add(ticket, seconds, _ISSUED)

    async def spend(self, ticket: str, seconds: int) -> bool:
        """True the first time only, however many processes ask at once."""
        return await self._add(ticket, seconds, 1) == _ISSUED + 1

    async def hit(self, rate: str, *key: str) -> float | None:
        """Count a call, or give the seconds until there is room for one."""
        from limits import parse
        from limits.strategies import MovingWindowRateLimiter

        limit = parse(rate)
        if self._redis is None:
            return self._memory.hit(limit.key_for(*key), limit.amount, limit.get_expiry())
        limiter = MovingWindowRateLimiter(self._redis)

        def count() -> float | None:
            if limiter.hit(limit, *key):
                return None
            return limiter.get_window_stats(limit, *key).reset_time - time.time()

        return await anyio.to_thread.run_sync(count, limiter=self._threads)

    async def _add(self, ticket: str, seconds: int, amount: int) -> int:
        if self._redis is None:
            return self._memory.incr(ticket, seconds, amount)
        return await anyio.to_thread.run_sync(
            self._redis.incr, ticket, seconds, amount, limiter=self._threads
        )

    @cached_property
    def _threads(self) -> anyio.CapacityLimiter:
        """Its own, so that a store that hangs does not take the threads of handlers."""
        return anyio.CapacityLimiter(32)


def _connect(url: str) -> "RedisStorage":
    from limits.errors import ConfigurationError
    from limits.storage import RedisStorage

    patience = _SECONDS_TO_ANSWER
    try:
        return RedisStorage(url, socket_timeout=patience, socket_connect_timeout=patience)
    except ConfigurationError:
        raise ValueError("a store needs the `redis` extra of actionspec") from None
