"""The store that replicas share."""

import math
import secrets
import ssl
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import anyio
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import (
    AuthenticationError,
    ConnectionError,
    RedisError,
    ResponseError,
    TimeoutError,
)

from ...contract.rates import Rate
from ...logs import log
from .base import Charge, Pool, Share, Store, StoreError, StoreFull

_SECONDS_TO_ANSWER = 2
_SECONDS_TO_SYNC = 4
_CONNECTIONS = 32
_PREFIX = "actionspec:"
_SCRIPT = files(__package__).joinpath("redis.lua").read_text("utf-8")
_PARTS_OF_MEMORY = 8
"""A pool gets at most one of this many parts of Redis's `maxmemory`."""


class RedisStore(Store):
    """A store in one Redis primary, which may restart or fail over under the same address.

    If `durable`, it refuses a Redis that may forget, unless that is `trusted`.
    """

    def __init__(self, secret: str, url: str, *, durable: bool, trusted: bool) -> None:
        super().__init__()
        if (parts := urlsplit(url)).scheme != "redis+unix" and "@" in parts.path + parts.fragment:
            raise ValueError("a / or # has ended the password early")
        self.secret, self.url = secret, url
        self._must_persist, self._trusted = durable and not trusted, trusted
        self._connect()

    def _connect(self) -> None:
        self._redis = self._client(_SECONDS_TO_ANSWER)
        self._script = self._redis.register_script(_SCRIPT)
        self._syncing: Redis | None = self._client(_SECONDS_TO_SYNC + 1)
        self._sync_lock = anyio.Lock()
        self._syncs_begun = self._syncs_done = 0
        self._checked = False

    def _client(self, seconds: float) -> Redis:
        pool = BlockingConnectionPool.from_url(
            str(self.url).replace("redis+unix://", "unix://"),
            max_connections=_CONNECTIONS,
            timeout=_SECONDS_TO_ANSWER,
            socket_timeout=seconds,
            socket_connect_timeout=_SECONDS_TO_ANSWER,
            decode_responses=True,
        )
        return Redis(connection_pool=pool)

    async def check(self) -> None:
        try:
            await self._inspect()
        except StoreError as error:
            if not _is_outage(error.__cause__):
                raise ValueError(str(error)) from None
            # A replica that restarts during an outage can still serve what needs no store.
            log.warning("the store is unreachable, so calls that need it will fail: %s", error)

    async def _inspect(self) -> None:
        try:
            info = await self._send(self._redis.info)
        except StoreError as error:
            if not isinstance(error.__cause__, ResponseError):
                raise
            if not self._trusted:
                raise StoreError(
                    "the store's Redis user needs the permission +info, to see whether Redis may "
                    "forget what it is given; --trust-store does without INFO"
                ) from error.__cause__
            info = {}
        if info.get("cluster_enabled"):
            raise StoreError("the store is a Redis Cluster; give the URL of a single primary")
        if info.get("maxmemory"):
            self.largest_pool = info["maxmemory"] // _PARTS_OF_MEMORY
        await self._run("check", "", int(self._must_persist))
        self._checked = True

    async def close(self) -> None:
        await self._disconnect(in_use=True)
        # A pool belongs to one event loop, and the server may next run in another.
        self._connect()

    async def _disconnect(self, *, in_use: bool) -> None:
        for client in filter(None, (self._redis, self._syncing)):
            await client.connection_pool.disconnect(inuse_connections=in_use)

    async def get(self, key: str) -> str | None:
        value: str | None = await self._send(lambda: self._redis.get(_PREFIX + key))
        return value

    async def entries(self, pool: Pool) -> dict[str, str]:
        found = await self._run("entries", "", pool.name)
        return {key.removeprefix(_PREFIX): value for key, value in found}

    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        member = secrets.token_hex(8) if count else ""
        milliseconds = await self._run("hit", key, rate.calls, rate.seconds * 1000, member)
        return None if milliseconds is None else float(milliseconds / 1000)

    async def issue(self, ticket: str, seconds: int, share: Share | None = None) -> None:
        await self.put(ticket, await self._run("epoch", ""), seconds, share)

    async def spend(self, ticket: str) -> bool:
        return bool(await self._run("spend", ticket))

    async def _set(
        self,
        key: str,
        compare: bool,
        old: str | None,
        new: str | None,
        seconds: float,
        charge: Charge | None,
        durable: bool,
    ) -> str | None:
        if not self._checked:
            await self._inspect()
        expected = _optional(old) if compare else "*"
        milliseconds = max(1, math.ceil(seconds * 1000))
        counted = (*charge[:-1], int(charge.evicts)) if charge else ()
        persist = int(durable and self._must_persist)
        held = await self._run(
            "set", key, persist, expected, _optional(new), milliseconds, *counted
        )
        if held == 0:
            raise StoreFull
        if durable and held == old:
            await self._sync()
        return None if held is None else str(held)

    async def _sync(self) -> None:
        """Wait until all that has been written is on disk. Calls at the same time share a wait."""
        needed = self._syncs_begun + 1
        with anyio.CancelScope(shield=True):
            async with self._sync_lock:
                if self._syncing is None or self._syncs_done >= needed:
                    return
                self._syncs_begun += 1
                synced = await self._send(self._wait_for_disk)
                if isinstance(synced, ResponseError):
                    # WAITAOF needs Redis 7.2 and `appendonly`.
                    await self._syncing.connection_pool.disconnect()
                    self._syncing = None
                elif not synced[0]:
                    raise StoreError(f"Redis wrote nothing to disk in {_SECONDS_TO_SYNC} seconds")
                self._syncs_done = self._syncs_begun

    async def _wait_for_disk(self) -> Any:
        assert self._syncing is not None
        # WAITAOF covers the log up to its own connection's last write.
        steps = self._syncing.pipeline(transaction=False)
        steps.set(f"{_PREFIX}sync", "", px=1000)
        steps.execute_command("WAITAOF", 1, 0, _SECONDS_TO_SYNC * 1000)
        written, synced = await steps.execute(raise_on_error=False)
        if isinstance(written, Exception):
            raise written
        return synced

    async def _run(self, operation: str, key: str, *arguments: str | int) -> Any:
        return await self._send(lambda: self._script([_PREFIX + key], [operation, *arguments]))

    async def _send(self, command: Callable[[], Awaitable[Any]]) -> Any:
        with anyio.CancelScope(shield=True):
            try:
                try:
                    return await command()
                except RedisError as error:
                    if not _is_from_replica(error):
                        raise
                # After a failover, open connections still lead to the old primary. It refused the
                # command, so sending that again cannot do anything twice.
                await self._disconnect(in_use=False)
                for reconnect in self.on_failover:
                    await reconnect()
                return await command()
            except (RedisError, OSError) as error:
                raise StoreError(f"the store cannot be used: {error}") from error


def _optional(value: str | None) -> str:
    return "" if value is None else f"={value}"


def _is_from_replica(error: BaseException) -> bool:
    # Inside a script, Redis 6 gives this error no class of its own.
    return "against a read only" in str(error)


def _is_outage(error: BaseException | None) -> bool:
    """Whether the error may pass with time, as a wrong password or certificate will not."""
    if error is None or isinstance(error, AuthenticationError):
        return False
    if isinstance(error.__context__, ssl.SSLError):
        return False
    return isinstance(error, ConnectionError | TimeoutError) or _is_from_replica(error)
