"""The store that replicas share."""

import secrets
import ssl
from typing import Any
from urllib.parse import urlsplit

import anyio
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import AuthenticationError, ConnectionError, RedisError, TimeoutError

from ...contract.rates import Rate
from ...logs import log
from .base import Store

_SECONDS_TO_ANSWER = 2
_CONNECTIONS = 32
_PREFIX = "actionspec:"

_HIT = """
local time = redis.call('TIME')
local now, window = time[1] * 1000 + math.floor(time[2] / 1000), ARGV[2] * 1000
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - window)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then
    return redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] + window - now
end
if ARGV[3] ~= '' then
    redis.call('ZADD', KEYS[1], now, ARGV[3])
    redis.call('PEXPIRE', KEYS[1], window)
end
"""

# A restart from a snapshot, or a failover to a replica that lagged, can bring a spent ticket back.
# Both change the replication id, so a ticket counts only under the id that issued it.
_EPOCH = "local epoch = assert(redis.call('INFO', 'replication'):match('master_replid:(%x+)'))"
_ISSUE = f"{_EPOCH} redis.call('SET', KEYS[1], epoch, 'EX', ARGV[1])"
_SPEND = f"""{_EPOCH}
local issued = redis.call('GET', KEYS[1])
redis.call('DEL', KEYS[1])
return issued == epoch
"""

_CLAIM = """
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'EX', ARGV[2]) then
    return redis.call('GET', KEYS[1])
end
"""


class RedisStore(Store):
    """A store in one Redis primary, which may restart or fail over under the same address."""

    def __init__(self, secret: str, url: str) -> None:
        super().__init__(secret, url)
        if (parts := urlsplit(url)).scheme != "redis+unix" and "@" in parts.path + parts.fragment:
            raise ValueError("a / or # has ended the password early")
        self._redis = self._client()

    def _client(self) -> Redis:
        pool = BlockingConnectionPool.from_url(
            str(self.url).replace("redis+unix://", "unix://"),
            max_connections=_CONNECTIONS,
            timeout=_SECONDS_TO_ANSWER,
            socket_timeout=_SECONDS_TO_ANSWER,
            socket_connect_timeout=_SECONDS_TO_ANSWER,
            decode_responses=True,
        )
        return Redis(connection_pool=pool)

    async def check(self) -> None:
        try:
            if (await self._send("INFO", "cluster")).get("cluster_enabled"):
                raise ValueError("the store is a Redis Cluster; give the URL of a single primary")
            await self.issue("check", 1)
        except (RedisError, OSError) as error:
            if not _is_outage(error):
                raise ValueError(f"the store cannot be used: {error}") from None
            # A replica that restarts during an outage can still serve what needs no store.
            log.warning("the store is unreachable, so calls that need it will fail: %s", error)

    async def close(self) -> None:
        await self._redis.connection_pool.disconnect()
        # A pool belongs to one event loop, and the server may next run in another.
        self._redis = self._client()

    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        member = secrets.token_hex(8) if count else ""
        milliseconds = await self._script(_HIT, key, rate.calls, rate.seconds, member)
        return None if milliseconds is None else float(milliseconds / 1000)

    async def issue(self, ticket: str, seconds: int) -> None:
        await self._script(_ISSUE, ticket, seconds)

    async def spend(self, ticket: str) -> bool:
        return bool(await self._script(_SPEND, ticket))

    async def claim(self, owner: str, key: str, value: str, seconds: int) -> str | None:
        held: str | None = await self._script(_CLAIM, key, value, seconds)
        return held

    async def put(self, key: str, value: str, seconds: int) -> None:
        await self._send("SET", _PREFIX + key, value, "EX", seconds)

    async def get(self, key: str) -> str | None:
        value: str | None = await self._send("GET", _PREFIX + key)
        return value

    async def delete(self, key: str) -> None:
        await self._send("DEL", _PREFIX + key)

    async def _script(self, script: str, key: str, *arguments: str | int) -> Any:
        return await self._send("EVAL", script, 1, _PREFIX + key, *arguments)

    async def _send(self, *command: str | int) -> Any:
        execute: Any = self._redis.execute_command
        with anyio.CancelScope(shield=True):
            try:
                return await execute(*command)
            except RedisError as error:
                if not _is_from_replica(error):
                    raise
            # After a failover, open connections still lead to the old primary. It refused the
            # command, so sending that again cannot do anything twice.
            await self._redis.connection_pool.disconnect(inuse_connections=False)
            return await execute(*command)


def _is_from_replica(error: Exception) -> bool:
    # Inside a script, Redis 6 gives this error no class of its own.
    return "against a read only" in str(error)


def _is_outage(error: Exception) -> bool:
    """Whether the error may pass with time, as a wrong password or certificate will not."""
    if isinstance(error, AuthenticationError) or isinstance(error.__context__, ssl.SSLError):
        return False
    return isinstance(error, ConnectionError | TimeoutError) or _is_from_replica(error)
