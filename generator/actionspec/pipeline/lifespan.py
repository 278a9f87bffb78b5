"""Services that are built for the first surface that needs them and closed after the last."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Generic, TypeVar

import anyio

S = TypeVar("S")


class ServicesLost(Exception):
    """The lifespan ended while it was in use, as it does when a task in its task group fails."""


class SharedLifespan(Generic[S]):
    def __init__(self, lifespan: Callable[[], AbstractAsyncContextManager[S]]) -> None:
        self._lifespan = lifespan
        self._lock = anyio.Lock()
        self._users = 0
        self.is_open = False

    def require_user(self) -> None:
        if not self._users:
            raise RuntimeError("the server is not running; enter `async with server.running()`")

    @property
    def services(self) -> S:
        if not self.is_open:
            self.require_user()
            raise ServicesLost("the lifespan has ended, so the services are closed")
        return self._services

    @asynccontextmanager
    async def use(self) -> AsyncIterator[S]:
        async with self._lock:
            if not self._users:
                await self._open()
            self._users += 1
        try:
            yield self._services
        finally:
            with anyio.CancelScope(shield=True):
                async with self._lock:
                    self._users -= 1
                    if not self._users:
                        self._closing.set()
                        await self._holder

    async def _open(self) -> None:
        # The first user may not be the last, and a task group inside a lifespan must be left by
        # the task that entered it. So the lifespan gets a task of its own.
        opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._holder: asyncio.Future[Any] = asyncio.create_task(self._hold(opened), name="lifespan")
        try:
            await asyncio.wait([opened, self._holder], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._holder.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([self._holder])
            raise
        if not opened.done():
            await self._holder
        self._holder.add_done_callback(self._report_early_end)

    async def _hold(self, opened: asyncio.Future[None]) -> None:
        try:
            async with self._lifespan() as services:
                self._services: S = services
                self.is_open = True
                opened.set_result(None)
                try:
                    await self._closing.wait()
                finally:
                    self.is_open = False
        except SystemExit as exit:
            raise RuntimeError(f"the lifespan called sys.exit({exit.code!r})") from exit

    def _report_early_end(self, holder: asyncio.Future[Any]) -> None:
        if not (self._closing.is_set() or holder.cancelled()):
            lost = ServicesLost("the lifespan ended while the server was running")
            lost.__cause__ = holder.exception()
            holder.get_loop().call_exception_handler({"message": str(lost), "exception": lost})
