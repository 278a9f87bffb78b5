"""Counters for rate limits and approvals: in memory, or in a Redis that replicas share."""

import math
import os
import secrets
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import anyio.to_thread

if TYPE_CHECKING:
    from limits.storage import Storage

T = TypeVar("T")

SECRET_VARIABLE = "ACTIONSPEC_SECRET"

_SECONDS_TO_ANSWER = 2
# A ticket is a counter that starts here. If the store loses it, the counter starts again from
# zero and never comes back up, so forgetting refuses an approval rather than repeating it.
_ISSUED = 2**40


class Store:
    def __init__(self, url: str | None) -> None:
        self.shared = url is not None
        self.secret = os.environ.get(SECRET_VARIABLE, "") if url else secrets.token_hex(32)
        self._url = url
        if url is not None:
            if not url.startswith(("redis://", "rediss://", "redis+unix://")):
                raise ValueError("a store's URL starts with redis://, rediss:// or redis+unix://")
            if len(self.secret) < 32:
                raise ValueError(
                    f"a store needs the same {SECRET_VARIABLE} on every replica, of 32 characters "
                    'or more: python -c "import secrets; print(secrets.token_hex(32))"'
                )
            self._storage  # noqa: B018  A missing client library should stop the start.

    async def issue(self, ticket: str, seconds: int) -> None:
        await self._run(lambda: self._storage.incr(ticket, seconds, _ISSUED))

    async def spend(self, ticket: str, seconds: int) -> bool:
        """True the first time only, however many processes ask at once."""
        return await self._run(lambda: self._storage.incr(ticket, seconds)) == _ISSUED + 1

    async def hit(self, rate: str, *key: str) -> int:
        """Count a call. Gives 0, or the seconds until there is room for one."""
        from limits import parse
        from limits.strategies import MovingWindowRateLimiter

        def count() -> int:
            limiter, limit = MovingWindowRateLimiter(self._storage), parse(rate)
            if limiter.hit(limit, *key):
                return 0
            return max(1, math.ceil(limiter.get_window_stats(limit, *key).reset_time - time.time()))

        return await self._run(count)

    @cached_property
    def _storage(self) -> "Storage":
        from limits.errors import ConfigurationError
        from limits.storage import MemoryStorage, RedisStorage

        if self._url is None:
            return MemoryStorage()
        patience = _SECONDS_TO_ANSWER
        try:
            return RedisStorage(self._url, socket_timeout=patience, socket_connect_timeout=patience)
        except ConfigurationError:
            raise ValueError("a store needs the `redis` extra of actionspec") from None

    @cached_property
    def _threads(self) -> anyio.CapacityLimiter:
        """Its own, so that a store that hangs does not take the threads of handlers."""
        return anyio.CapacityLimiter(32)

    async def _run(self, work: Callable[[], T]) -> T:
        if not self.shared:
            return work()
        return await anyio.to_thread.run_sync(work, limiter=self._threads)
