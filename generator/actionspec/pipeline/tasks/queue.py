"""A server's tasks: making one from an admitted call, and what its caller may do with it."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import anyio.to_thread

from ...context import Caller, Progress
from ...contract.access import access_error
from ...errors import Effect, RateLimited
from ..calls import Call, Failure, Queued
from ..lifespan import SharedLifespan
from ..server import Server
from ..store import StoreError
from ..store.task_records import TaskRecord
from . import job
from .ids import action_of_task, new_task_id

if TYPE_CHECKING:
    from .worker import Worker

_queues: "WeakValueDictionary[int, TaskQueue]" = WeakValueDictionary()


def queue_of(server: Server[Any]) -> "TaskQueue":
    """The one queue of a server, however many transports serve it."""
    return _queues.get(id(server)) or _queues.setdefault(id(server), TaskQueue(server))


class TaskQueue:
    """Makes tasks, and reads, answers and cancels them, whichever replica runs them."""

    def __init__(self, server: Server[Any]) -> None:
        if find_spec("docket") is None:
            name = next(name for name, action in server.actions.items() if action.task)
            raise ValueError(
                f"`{name}` is a task, which needs the `tasks` extra of actionspec: add [tasks] to "
                "what you install, as in `pip install '.[tasks]'` in its clone"
            )
        self._server, self._records = server, server.task_records
        self._lifespan = SharedLifespan(self._open)

    def running(self) -> AbstractAsyncContextManager[None]:
        """Keep the worker going. Enter this inside `server.running()`."""
        return self._lifespan.use()

    async def submit(self, call: Call, *, can_ask: bool) -> Queued | Failure:
        """A call's `background`. The failure is RateLimited."""
        server, task_id = self._server, new_task_id(call.action)
        action = server.actions[call.action]
        worker = await self._worker()
        stored = job.stored_call(server, call, can_ask=can_ask)
        owner = server.owners.of(call.caller, call.address)
        with anyio.CancelScope(shield=True):
            try:
                record = await self._records.create(task_id, stored, owner, action)
            except RateLimited as error:
                return Failure.of(error)
            # From here on it may run, even if the queue's answer is lost.
            if not action.read_only:
                call.effect = Effect.UNKNOWN
            try:
                await worker.enqueue(record.key, stored["admission"]["id"])
            except Exception:
                with suppress(StoreError):
                    await job.cancel(server, record.key)
                    if (latest := await self._records.read(record.key)) and latest.end:
                        call.effect = latest.effect
                raise
        return Queued(task_id)

    async def find(self, task_id: str, caller: Caller | None) -> TaskRecord | None:
        """The task, if this caller may know of it. Raises Unauthenticated or Forbidden."""
        action = self._server.actions.get(action_of_task(self._server.actions, task_id))
        if action is None or not action.task:
            return None
        if refusal := access_error(action, caller):
            raise refusal
        record = await self._records.read(self._records.key_of(task_id))
        mine = record and record.identity in (None, self._server.owners.of(caller).identity)
        return record if mine else None

    async def wait(
        self, record: TaskRecord, seconds: float, progress: Progress
    ) -> TaskRecord | None:
        """The task once it has ended, or as it is when the time is up. None if it is gone."""
        return await self._records.wait(record, progress, seconds, lambda: self._hands_over)

    async def answer(self, record: TaskRecord, answers: Mapping[str, Any]) -> None:
        """Pass on each answer to a question that is open, and ignore any other."""

        def add(now: TaskRecord) -> dict[str, Any] | None:
            given = {key: answers[key] for key in answers.keys() & now.questions.keys()}
            forms = {key: form if isinstance(form, dict) else {} for key, form in given.items()}
            return {"answers": now.answers | forms} if forms else None

        await self._records.update(record.key, add)

    async def cancel(self, record: TaskRecord) -> None:
        await job.cancel(self._server, record.key)

    @property
    def _hands_over(self) -> bool:
        """Whether this process is shutting down, and another replica can take up the wait."""
        return self._server.draining and self._server.store.shared

    async def _worker(self) -> "Worker":
        self._wanted.set()
        return await asyncio.shield(self._ready)

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        self._wanted, closing = asyncio.Event(), asyncio.Event()
        self._ready: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        # Made here, the worker's task inherits nothing from the request that first needs it.
        hosting = asyncio.create_task(self._host(closing), name="tasks")
        try:
            # Alone, a server spares itself docket until its first task. A replica may have work.
            if self._server.store.shared:
                await self._worker()
            yield
        finally:
            closing.set()
            self._wanted.set()
            await hosting

    async def _host(self, closing: asyncio.Event) -> None:
        await self._wanted.wait()
        if closing.is_set():
            return
        try:
            module = await anyio.to_thread.run_sync(importlib.import_module, ".worker", __package__)
            worker: Worker = module.Worker(self._server)
            async with worker.running():
                self._ready.set_result(worker)
                await closing.wait()
        except Exception as error:
            if self._ready.done():
                raise
            self._ready.set_exception(error)
