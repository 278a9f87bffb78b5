"""This process's connection to the queue, and the worker that takes tasks from it."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import anyio
import docket

from ..in_flight import DRAIN_SECONDS
from ..server import Server
from ..store import StoreError, lease
from .job import Job

SLOTS = 128
"""How many tasks one process runs at once. It is more than one caller may have open."""
REDELIVERY_SECONDS = 15.0
"""How long a worker must be silent before its tasks go to another."""

_SECONDS_TO_ANSWER = 5


class Worker:
    """Runs tasks inside a server's process. The queue carries only ids."""

    def __init__(self, server: Server[Any]) -> None:
        self._server, store = server, server.store
        url = (store.url or f"memory://{secrets.token_hex(8)}").replace("redis+unix:", "unix:", 1)
        # Each deployment has a queue of its own, since it can open no other's tasks.
        name = f"actionspec:queue:{store.seal('tasks').fingerprint('queue')}"
        # Outcomes are kept sealed in the records, so docket is left nothing to keep.
        self._docket = docket.Docket(name, url, execution_ttl=timedelta(0))
        self._docket.register(self._deliver, names=["task"])
        self._worker = docket.Worker(
            self._docket,
            name=secrets.token_hex(8),
            concurrency=SLOTS,
            redelivery_timeout=timedelta(seconds=REDELIVERY_SECONDS),
            reconnection_delay=timedelta(seconds=1),
            schedule_automatic_tasks=False,
        )
        self._jobs: dict[str, Job] = {}
        self._stopping = False
        # At INFO it would repeat each call's own log line twice.
        if (logger := logging.getLogger("docket")).level == logging.NOTSET:
            logger.setLevel(logging.WARNING)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        store, home = self._server.store, self._server.task_records.home
        async with self._docket:
            async with self._worker:
                working = asyncio.create_task(self._worker.run_forever(), name="tasks")
                # The worker must have started, or it would miss being told to stop.
                await asyncio.sleep(0)
                store.on_failover.append(self._reconnect)
                with lease.renewing(store, home):
                    try:
                        yield
                    finally:
                        await self._stop_jobs()
                        store.on_failover.remove(self._reconnect)
            await working
        if not store.shared:
            with suppress(StoreError):
                await lease.give_up(store, home)

    async def _reconnect(self) -> None:
        """Docket would go on asking the old primary for as long as its connections lasted."""
        async with self._docket.redis() as redis:
            await cast(Any, redis).connection_pool.disconnect()

    async def enqueue(self, key: str, call_id: str, delay: float = 0) -> None:
        when = datetime.now(UTC) + timedelta(seconds=delay)
        # Docket's connections wait for ever, as its blocking reads need.
        with anyio.fail_after(_SECONDS_TO_ANSWER):
            await self._docket.add("task", when=when)(key, call_id)

    async def _deliver(self, key: str, call_id: str) -> None:
        while earlier := self._jobs.get(key):
            # The event loop was held up for so long that this very worker was taken for dead.
            await earlier.over.wait()
        self._jobs[key] = job = Job(self._server, key, self._releasing_slot)
        try:
            if self._stopping:
                job.stop()
            if await job.run():
                await self.enqueue(key, call_id, delay=1)
            elif not self._stopping:
                # Another process may have ended it while it was queued here.
                self._server.dequeue(call_id)
        finally:
            del self._jobs[key]
            job.over.set()

    @contextmanager
    def _releasing_slot(self) -> Iterator[None]:
        self._worker.concurrency += 1
        try:
            yield
        finally:
            self._worker.concurrency -= 1

    async def _stop_jobs(self) -> None:
        """Stop every job, after giving writes the time to drain, unless they have had it."""
        with anyio.move_on_after(0 if self._server.draining else DRAIN_SECONDS):
            while self._server.has_queued_writes:
                await anyio.sleep(0.01)
            self._stopping = True
            for job in [job for job in self._jobs.values() if job.is_writing]:
                await job.over.wait()
        self._stopping = True
        for job in self._jobs.values():
            job.stop()
