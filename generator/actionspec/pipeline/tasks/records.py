"""What is stored about each task, in the Redis or the memory that its queue is in.

A task is a hash of sealed fields, named by a fingerprint of its id, since the id of a public task
is a credential. Most fields are written once, which is how replicas agree without a lock.
"""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import anyio

from ...context import Caller
from ...errors import RateLimited
from ..calls import Outcome, Success, outcome_from_json, outcome_to_json
from ..store import Seal

if TYPE_CHECKING:
    from docket import Docket

LIFETIME_SECONDS = 24 * 3600
"""How long after it was made a task, with its result, can be read."""
MAX_OPEN_FOR_A_CALLER = 100
MAX_OPEN = 4000
"""For all signed-in callers together, and again for all who are signed out."""
BYTES_COUNTED_AS_A_TASK = 64 * 1024
MAX_RESULT_BYTES = 256 * 2**20

_SECONDS_TO_ANSWER = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_BYTES_BESIDE_A_RESULT = 2048

# A plain HSET would bring an expired task back, with no expiry.
_PUT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
if ARGV[3] == 'once' then
  local held = redis.call('HGET', KEYS[1], ARGV[1])
  if held then return held end
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return ARGV[2]
"""


@dataclass(frozen=True)
class Record:
    """One task as it stood when it was read."""

    key: str
    fields: dict[str, Any]

    @property
    def about(self) -> dict[str, Any]:
        """What never changes: `caller`, `created`, and how it is counted while open."""
        about: dict[str, Any] = self.fields["about"]
        return about

    @property
    def status(self) -> dict[str, Any]:
        """What its worker last said: `time`, `progress`, and `questions` by key."""
        status: dict[str, Any] = self.fields.get("status", {})
        return status

    @property
    def end(self) -> dict[str, Any] | None:
        """Once it is over: `time`, `outcome`, and whether it was `cancelled`."""
        return self.fields.get("end")

    @property
    def outcome(self) -> Outcome | None:
        return outcome_from_json(self.end["outcome"]) if self.end else None

    @property
    def questions(self) -> dict[str, Any]:
        """The questions that wait for an answer."""
        asked = {} if self.end else self.status.get("questions", {})
        return {key: form for key, form in asked.items() if f"answer:{key}" not in self.fields}


class Records:
    """The tasks of one server, as all of its replicas see them."""

    def __init__(self, docket: "Docket", seal: Seal, *, shared: bool) -> None:
        self._docket, self._seal, self.shared = docket, seal, shared
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._results = _Results()

    def key_of(self, task_id: str) -> str:
        return self._seal.fingerprint(task_id)

    async def create(
        self, id: str, about: dict[str, Any], call: Any, caller: Caller | None, address: str | None
    ) -> Record:
        """Store a new task. Raises RateLimited if its sender, or everyone, has too many open."""
        key = self.key_of(id)
        sealed_call = self._sealed(key, "call", call)
        weight = min(math.ceil(len(sealed_call) / BYTES_COUNTED_AS_A_TASK), MAX_OPEN_FOR_A_CALLER)
        everyone, sender = ("signed-in", caller.id) if caller else ("signed-out", address)
        groups = [self._seal.fingerprint([everyone, sender]), everyone]
        record = Record(key, {"about": about | {"weight": weight, "groups": groups}})
        await self._count(record)
        async with self._redis() as redis, redis.pipeline() as steps:
            steps.set(self._name("call", key), sealed_call, ex=LIFETIME_SECONDS)
            steps.hset(self._name("task", key), "about", self._sealed(key, "about", record.about))
            steps.expire(self._name("task", key), LIFETIME_SECONDS)
            await steps.execute()
        return record

    async def read(self, key: str) -> Record | None:
        async with self._redis() as redis:
            stored = await redis.hgetall(self._name("task", key))
        fields = {f.decode(): self._unsealed(key, f.decode(), text) for f, text in stored.items()}
        return Record(key, fields) if fields.get("about") else None

    async def read_call(self, key: str) -> Any:
        """What `create` was given to run, until the task ends."""
        async with self._redis() as redis:
            return self._unsealed(key, "call", await redis.get(self._name("call", key)))

    async def put(self, key: str, field: str, value: Any, *, once: bool = True) -> Any:
        """Write a field, and give what it then holds: None if the task is gone."""
        sealed = self._sealed(key, field, value)
        async with self._redis() as redis:
            name = self._name("task", key)
            held = await redis.eval(_PUT, 1, name, field, sealed, "once" if once else "over")
        for watcher in self._watchers.get(key, ()):
            watcher.set()
        return self._unsealed(key, field, held)

    async def end(self, record: Record, outcome: Outcome, *, cancelled: bool) -> bool:
        """Keep a task's outcome and drop its arguments. False if it had ended already."""
        end = {"time": time.time(), "outcome": outcome_to_json(outcome), "cancelled": cancelled}
        await self._release(record)
        held = await self.put(record.key, "end", end)
        if not held or held["time"] != end["time"]:
            return False
        # It is stored as a value and as text, in base64.
        size = _BYTES_BESIDE_A_RESULT + 3 * len(
            outcome.text if isinstance(outcome, Success) else ""
        )
        for key in self._results.add(record.about["groups"][0], record.key, size):
            await self.forget(key)
        return True

    async def forget(self, key: str) -> None:
        async with self._redis() as redis:
            await redis.delete(self._name("task", key))

    @asynccontextmanager
    async def following(self, key: str) -> AsyncIterator[AsyncIterator[Record | None]]:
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

    @asynccontextmanager
    async def within_deadline(self) -> AsyncIterator[None]:
        """Docket's connections wait for ever, as its blocking reads need."""
        with anyio.fail_after(_SECONDS_TO_ANSWER):
            yield

    async def _states(
        self, key: str, changed: asyncio.Event
    ) -> AsyncGenerator[Record | None, None]:
        """This process's writes set `changed`. Those of other replicas are found by polling."""
        from redis import RedisError

        pause, record = _FIRST_PAUSE, None
        changed.set()
        while True:
            try:
                if changed.is_set() or self.shared:
                    changed.clear()
                    record = await self.read(key)
            except (RedisError, OSError):
                # The task runs on through an outage of the store, so its watchers do too.
                pause = _LONGEST_PAUSE
            else:
                yield record
            with anyio.move_on_after(pause):
                await changed.wait()
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def _count(self, record: Record) -> None:
        """Adding first and checking after means that no two replicas both take the last place."""
        now = time.time()
        places = dict.fromkeys(_places(record), now + LIFETIME_SECONDS)
        async with self._redis() as redis, redis.pipeline() as steps:
            for group in record.about["groups"]:
                name = self._name("open", group)
                steps.zremrangebyscore(name, 0, now)
                steps.zadd(name, places)
                steps.expire(name, LIFETIME_SECONDS)
                steps.zcard(name)
            own, everyones = (await steps.execute())[3::4]
        if own > MAX_OPEN_FOR_A_CALLER or everyones > MAX_OPEN:
            await self._release(record)
            raise RateLimited(10, "Too many tasks are open. Wait for one to end, or cancel one.")

    async def _release(self, record: Record) -> None:
        async with self._redis() as redis, redis.pipeline() as steps:
            for group in record.about["groups"]:
                steps.zrem(self._name("open", group), *_places(record))
            steps.delete(self._name("call", record.key))
            await steps.execute()

    @asynccontextmanager
    async def _redis(self) -> AsyncIterator[Any]:
        async with self.within_deadline(), self._docket.redis() as redis:
            yield redis

    def _name(self, kind: str, key: str) -> str:
        return self._docket.key(f"{kind}:{key}")

    def _sealed(self, key: str, field: str, value: Any) -> str:
        """With its place inside the seal, so that it cannot be moved to another task."""
        return self._seal.seal([key, field, value])

    def _unsealed(self, key: str, field: str, text: bytes | None) -> Any:
        opened = self._seal.unseal(text.decode()) if text else None
        return opened[2] if opened and opened[:2] == [key, field] else None


def _places(record: Record) -> list[str]:
    return [f"{record.key}:{number}" for number in range(record.about["weight"])]


class _Results:
    """The results that this process stored. Past a total, the largest owner loses its oldest."""

    def __init__(self) -> None:
        self._kept: defaultdict[str, deque[tuple[str, int]]] = defaultdict(deque)
        self._sizes: defaultdict[str, int] = defaultdict(int)
        self._total = 0

    def add(self, owner: str, key: str, size: int) -> Iterator[str]:
        """Count a result, and give the keys of those that must go to make room for it."""
        while self._sizes and self._total + size > MAX_RESULT_BYTES:
            largest = max(self._sizes, key=self._sizes.__getitem__)
            dropped, freed = self._kept[largest].popleft()
            self._sizes[largest] -= freed
            self._total -= freed
            if not self._kept[largest]:
                del self._kept[largest], self._sizes[largest]
            yield dropped
        self._kept[owner].append((key, size))
        self._sizes[owner] += size
        self._total += size
