"""Stopping without leaving a write half done."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from ..pipeline.server import Server


class WritesCut(TimeoutError):
    """The server stopped before some writes had finished. The log names each."""

    def __init__(self, count: int, seconds: float) -> None:
        writes = "a write" if count == 1 else f"{count} writes"
        super().__init__(
            f"{writes} did not finish in {seconds:g} seconds, and may be half done; "
            "--drain-seconds allows more time"
        )


async def drain(server: Server[Any], seconds: float) -> WritesCut | None:
    """Wait for the writes in flight, even if cancelled. Gives the error to raise after cleanup."""
    with anyio.CancelScope(shield=True):
        cut = await server.drain(seconds)
    return WritesCut(cut, seconds) if cut else None


async def reopen_for_others(server: Server[Any]) -> None:
    """After one surface has drained and left, take calls again if another still uses the server."""
    if server.has_services:
        with anyio.CancelScope(shield=True):
            async with server.running():
                pass


class Detached:
    """Work in a task of its own, which goes on through a drain after its starter is cancelled."""

    def __init__(self, work: Callable[[], Awaitable[object]]) -> None:
        self._scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._run(work))

    async def stop(self) -> None:
        """Cancel the work if it has not ended, and wait for it. Raises what it raised."""
        self._scope.cancel()
        with anyio.CancelScope(shield=True):
            await self.task

    async def _run(self, work: Callable[[], Awaitable[object]]) -> None:
        with self._scope:
            await work()
