"""What is stored about each task, in the Redis or the memory that its queue is in.

A task is a hash of sealed fields, named by a fingerprint of its id, since the id of a public task
is a credential. Most fields are written once, which is how replicas agree without a lock.
"""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import anyio

from ..errors import RateLimited
from ..pipeline.store import Seal

if TYPE_CHECKING:
    from docket import Docket

LIFETIME_SECONDS = 24 * 3600
"""How long after it was made a task, with its result, can be read."""
MOST_OPEN_FOR_A_CALLER = 100
MOST_OPEN = 4000
"""For all signed-in callers together, and again for all who are signed out."""
BYTES_COUNTED_AS_A_TASK = 64 * 1024
MOST_RESULT_BYTES = 256 * 2**20

_SECONDS_TO_ANSWER = 5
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
        """What never changes: `action`, `caller`, `created`, and how it is counted while open."""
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

    async def create(self, key: str, about: dict[str, Any], call: Any, owner: str) -> Record:
        """Store a new task. Raises RateLimited if `owner`, or everyone, has too many open."""
        sealed_call = self._sealed(key, "call", call)
        weight = min(math.ceil(len(sealed_call) / BYTES_COUNTED_AS_A_TASK), MOST_OPEN_FOR_A_CALLER)
        everyone = "signed-in" if owner.startswith("caller ") else "signed-out"
        counted = {"weight": weight, "groups": [self._seal.fingerprint(owner), everyone]}
        record = Record(key, {"about": about | counted})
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

    async def end(self, record: Record, end: dict[str, Any], size: int) -> None:
        """Keep a task's outcome, of about `size` bytes, and drop its arguments."""
        await self._release(record)
        await self.put(record.key, "end", end)
        owner = record.about["groups"][0]
        for key in self._results.add(owner, record.key, size + _BYTES_BESIDE_A_RESULT):
            await self.forget(key)

    async def forget(self, key: str) -> None:
        async with self._redis() as redis:
            await redis.delete(self._name("task", key))

    async def abandon(self, record: Record) -> None:
        """Undo `create`."""
        await self._release(record)
        await self.forget(record.key)

    @contextmanager
    def watching(self, key: str) -> Iterator[asyncio.Event]:
        """An event that is set when this process writes to the task. Others' writes need polling."""
        changed = asyncio.Event()
        self._watchers[key].add(changed)
        try:
            yield changed
        finally:
            self._watchers[key].remove(changed)
            if not self._watchers[key]:
                del self._watchers[key]

    async def pause(self, changed: asyncio.Event, seconds: float) -> None:
        """Wait for `changed`, or until it is time to look for what another replica wrote."""
        with anyio.move_on_after(seconds if self.shared else 60):
            await changed.wait()
        changed.clear()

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
        if own > MOST_OPEN_FOR_A_CALLER or everyones > MOST_OPEN:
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
        # Docket's connections wait for ever, as its blocking reads need.
        with anyio.fail_after(_SECONDS_TO_ANSWER):
            async with self._docket.redis() as redis:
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
    """The results that this process has stored. Past a total, the largest owner loses its oldest."""

    def __init__(self) -> None:
        self._kept: defaultdict[str, deque[tuple[str, int]]] = defaultdict(deque)
        self._sizes: defaultdict[str, int] = defaultdict(int)
        self._total = 0

    def add(self, owner: str, key: str, size: int) -> Iterator[str]:
        """Count a result, and give the keys of those that must go to make room for it."""
        while self._sizes and self._total + size > MOST_RESULT_BYTES:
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
