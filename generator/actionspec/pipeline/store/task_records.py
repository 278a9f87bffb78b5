"""What the store holds about each task.

A task is one sealed record, named by a fingerprint of its id, since the id of a public task is a
credential. Processes change it by compare-and-set, which is how they agree without a lock. Its
arguments and its outcome are entries of their own, since either may be large.
"""

import asyncio
import math
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import anyio

from ...context import Progress
from ...contract import Action
from ...errors import Effect, RateLimited, Refusal, Timeout
from ...owners import Owner
from ..calls import Failure, Outcome, Queued, Success
from . import lease
from .base import Pool, Share, Store, StoreError, StoreFull
from .outcomes import keep_outcome, kept_outcome

LIFETIME_SECONDS = 24 * 3600
"""How long after it was made a task, with its result, can be read."""
BYTES_COUNTED_AS_A_TASK = 64 * 1024
MAX_OPEN_FOR_A_CALLER = 100
MAX_OPEN = 4000
"""For all signed-in callers together, and again for all who are signed out."""
ENDED = Pool("ended tasks", 128 * 2**20, evicts=True)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_NEVER_STARTED = "The server stopped before this task started, so it did not run. Call it again."


@dataclass(frozen=True)
class TaskRecord:
    """One task as it stood when it was read. Stores hold it by these fields' names."""

    key: str
    owner: str
    identity: str | None
    """The `Owner.identity` that may read it. None for a public action's task."""
    read_only: bool
    home: str
    """The lease of the processes that are known to be able to run it."""
    created: float
    updated: float
    runs: list[str] = field(default_factory=list)
    """The id of each job that started it."""
    cancel: bool = False
    progress: list[Any] | None = None
    asked: dict[str, Any] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)
    end: dict[str, Any] | None = None
    """Once it is over: the id of its `outcome`, its `effect`, and whether it was `cancelled`."""

    @property
    def effect(self) -> Effect:
        if self.end:
            return Effect(self.end["effect"])
        return Effect.UNKNOWN if self.runs and not self.read_only else Effect.NOT_STARTED

    @property
    def questions(self) -> dict[str, Any]:
        """The questions that wait for an answer."""
        return {key: form for key, form in self.asked.items() if key not in self.answers}


class TaskRecords:
    """The tasks of one deployment, as all of its processes see them."""

    def __init__(self, store: Store, contract_digest: str) -> None:
        self._store, self._seal = store, store.seal("tasks")
        # Replicas share a queue. Any other process has its own, which ends with it.
        self.home = (
            self._seal.fingerprint(contract_digest) if store.shared else secrets.token_hex(8)
        )
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    def key_of(self, task_id: str) -> str:
        return self._seal.fingerprint(task_id)

    async def create(self, id: str, call: Any, owner: Owner, action: Action) -> TaskRecord:
        """Store a new task. Raises RateLimited if its owner, or everyone, has too many open."""
        key, now = self.key_of(id), time.time()
        identity = None if action.public else owner.identity
        record = TaskRecord(key, owner.name, identity, action.read_only, self.home, now, now)
        sealed, unit = self._seal.seal([key, call]), BYTES_COUNTED_AS_A_TASK
        name = "open tasks" if owner.caller else "open tasks of the signed out"
        pool = Pool(name, MAX_OPEN * unit, per_owner=MAX_OPEN_FOR_A_CALLER * unit)
        size = min(math.ceil(len(sealed) / unit), MAX_OPEN_FOR_A_CALLER) * unit
        await lease.renew(self._store, self.home)
        try:
            await self._store.put(
                f"call/{key}", sealed, LIFETIME_SECONDS, Share(pool, owner.name, size)
            )
        except StoreFull:
            problem = "Too many tasks are open. Wait for one to end, or cancel one."
            raise RateLimited(10, problem) from None
        await self._store.issue(f"ticket/{key}", LIFETIME_SECONDS)
        text = self._seal.seal(asdict(record))
        await self._store.swap(f"task/{key}", None, text, LIFETIME_SECONDS, durable=True)
        return record

    async def read(self, key: str) -> TaskRecord | None:
        """The task. One whose process is gone, and with it its queue, is ended here."""
        record = self._opened(key, await self._store.get(f"task/{key}"))
        if record is None or record.end or self._store.shared or await self.has_worker(record):
            return record
        lost = Timeout(record.effect.explain("The server stopped while this task ran."))
        failure = Failure.of(lost if record.runs else Refusal(_NEVER_STARTED))
        await self.end(record, failure, record.effect, only_if=lambda now: now.runs == record.runs)
        return self._opened(key, await self._store.get(f"task/{key}"))

    async def has_worker(self, record: TaskRecord) -> bool:
        return record.home == self.home or await lease.is_held(self._store, record.home)

    async def spend_ticket(self, key: str) -> bool:
        """True once. A store that went back in time may forget a start, but honours no ticket."""
        return await self._store.spend(f"ticket/{key}")

    async def read_call(self, key: str) -> Any:
        """What `create` was given to run, until the task ends."""
        opened = self._seal.unseal(await self._store.get(f"call/{key}") or "")
        return opened[1] if opened and opened[0] == key else None

    async def outcome(self, record: TaskRecord) -> Success | Failure | Queued | None:
        """None until the task has ended."""
        if record.end is None:
            return None
        gone = Timeout(
            record.effect.explain("The task has ended, but its result is no longer kept.")
        )
        return await kept_outcome(self._store, record.end["outcome"]) or Failure.of(gone)

    async def update(
        self, key: str, change: Callable[[TaskRecord], dict[str, Any] | None]
    ) -> TaskRecord | None:
        """Set the fields that `change` gives, if any. Gives the task as it then is."""
        held = await self._store.get(f"task/{key}")
        while (record := self._opened(key, held)) and (fields := change(record)):
            record = replace(record, **fields, updated=time.time())
            seconds = record.created + LIFETIME_SECONDS - record.updated
            share = Share(ENDED, record.owner) if record.end else None
            text, expected = self._seal.seal(asdict(record)), held
            if (
                held := await self._store.swap(f"task/{key}", held, text, seconds, share)
            ) == expected:
                for watcher in self._watchers.get(key, ()):
                    watcher.set()
                break
        return record

    async def end(
        self,
        record: TaskRecord,
        outcome: Outcome,
        effect: Effect,
        *,
        only_if: Callable[[TaskRecord], bool],
        cancelled: bool = False,
        corrects: bool = False,
    ) -> bool:
        """Keep a task's outcome and drop its arguments. False if it has ended in another way.

        With `corrects`, this replaces the end of a task that was only taken for lost.
        """
        end = {"outcome": secrets.token_hex(12), "effect": effect.value, "cancelled": cancelled}
        await keep_outcome(self._store, str(end["outcome"]), outcome, record.owner, effect)

        def finish(now: TaskRecord) -> dict[str, Any] | None:
            is_open = (corrects or not now.end) and only_if(now)
            return {"end": end, "asked": {}, "answers": {}} if is_open else None

        latest = await self.update(record.key, finish)
        if latest is None or latest.end:
            for part in ("call", "ticket"):
                await self._store.delete(f"{part}/{record.key}")
        return latest is not None and latest.end == end

    async def forget(self, record: TaskRecord) -> None:
        """Drop an ended task whose id nobody was told."""
        assert record.end is not None
        await self._store.delete(f"task/{record.key}")
        await self._store.delete(f"outcome/{record.end['outcome']}")

    async def wait(
        self,
        record: TaskRecord,
        progress: Progress | None,
        seconds: float = math.inf,
        gives_up: Callable[[], bool] = lambda: False,
    ) -> TaskRecord | None:
        """The task once it has ended, or as it is when the time is up. None if it is gone."""
        latest: TaskRecord | None = record
        reported = None
        with anyio.move_on_after(seconds):
            async with self.following(record.key) as states:
                async for latest in states:
                    if latest is None or latest.end or gives_up():
                        break
                    if progress and latest.progress and latest.progress != reported:
                        await progress(*(reported := latest.progress))
        return latest

    @asynccontextmanager
    async def following(self, key: str) -> AsyncIterator[AsyncIterator[TaskRecord | None]]:
        """A task's state now, after each change, and at least once a second. None if it is gone."""
        changed = asyncio.Event()
        self._watchers[key].add(changed)
        try:
            async with aclosing(self._states(key, changed)) as states:
                yield states
        finally:
            self._watchers[key].remove(changed)
            if not self._watchers[key]:
                del self._watchers[key]

    async def _states(
        self, key: str, changed: asyncio.Event
    ) -> AsyncGenerator[TaskRecord | None, None]:
        """This process's writes set `changed`. Those of other processes are found by polling."""
        pause = _FIRST_PAUSE
        while True:
            changed.clear()
            try:
                record = await self.read(key)
            except StoreError:
                # The task runs on through an outage of the store, so its watchers do too.
                pause = _LONGEST_PAUSE
            else:
                yield record
            with anyio.move_on_after(pause):
                await changed.wait()
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def _opened(self, key: str, text: str | None) -> TaskRecord | None:
        fields = self._seal.unseal(text or "")
        return TaskRecord(**fields) if fields and fields["key"] == key else None
