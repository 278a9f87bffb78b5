"""One delivery of a task to a worker: whether it may run, the run itself, and its end."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any, TypeVar

import anyio
from pydantic import BaseModel, ValidationError
from redis import RedisError

from ...context import Caller, ClientInfo
from ...errors import BuiltInError, Effect, Refusal, Timeout
from ...jsontext import cut
from ...logs import log
from ..calls import Call, Failure, Outcome
from ..server import Server
from .records import LIFETIME_SECONDS, Record, Records

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MAX_RUNS = 5
"""How often a task that is safe to repeat may start. It may be what kills its workers."""

_CANCELLED = "cancelled"
_SECONDS_BETWEEN_REPORTS = 0.1
_CANCELLED_EARLY = "The task was cancelled before it started."
_CHANGED = "This action changed while the task was queued, so it did not start. Call it again."


async def stored_call(server: Server[Any], call: Call, *, can_ask: bool) -> dict[str, Any]:
    """All that a worker needs to run an admitted call. The caller's token is no part of it."""
    caller, trace, ticket = call.caller, call.trace or {}, None
    action = server.actions[call.action]
    if not (action.read_only or action.idempotent):
        # A Redis that restarts may forget that the write started, but it honours no old ticket.
        await server.store.issue(ticket := f"task/{secrets.token_hex(16)}", LIFETIME_SECONDS)
    return {
        "action": call.action,
        "digest": server.action_digest(call.action),
        "arguments": call.arguments,
        "caller": caller and [caller.id, sorted(caller.scopes), dict(caller.claims)],
        "client": call.client and asdict(call.client),
        "trace": {key: trace[key] for key in ("traceparent", "tracestate") if key in trace},
        "admission": call.admission,
        "ticket": ticket,
        "can_ask": can_ask,
    }


def _call_from(stored: dict[str, Any]) -> Call:
    return Call(
        stored["action"],
        stored["arguments"],
        caller=stored["caller"] and Caller(*stored["caller"]),
        client=stored["client"] and ClientInfo(**stored["client"]),
        trace=stored["trace"],
        surface="mcp",
        admission=stored["admission"],
    )


async def cancel(server: Server[Any], records: Records, record: Record) -> None:
    """Tell a task's worker to stop it, or end it here if no worker has begun."""
    await records.put(record.key, "cancel", True)
    if await records.put(record.key, "run:0", _CANCELLED) == _CANCELLED:
        error = Refusal(_CANCELLED_EARLY)
        await _end_unrun(server, records, record, error, cancelled=True)


async def _end_unrun(
    server: Server[Any], records: Records, record: Record, error: BuiltInError, *, cancelled: bool
) -> None:
    stored = await records.read_call(record.key)
    if await records.end(record, Failure.of(error), cancelled=cancelled) and stored:
        await server.end_admitted(_call_from(stored), error)


class Job:
    """Runs a task at most once, unless its action is read-only or idempotent."""

    def __init__(
        self,
        server: Server[Any],
        records: Records,
        key: str,
        slot_given_up: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._server, self._records, self._key = server, records, key
        self._slot_given_up = slot_given_up
        self._id = secrets.token_hex(8)
        self._scope = anyio.CancelScope()
        self._stopped = False
        self._call: Call | None = None
        self._progress: list[Any] | None = None
        self._questions: dict[str, Any] = {}
        self._asked = 0
        self._news = asyncio.Event()
        self.over = asyncio.Event()

    @property
    def is_writing(self) -> bool:
        return self._call is not None and self._call.effect.possible and not self._questions

    def stop(self) -> None:
        """Cut the run short, because this process is ending."""
        self._stopped = True
        self._scope.cancel()

    async def run(self) -> bool:
        """Returns whether the task must go back on the queue, for another worker."""
        server, records = self._server, self._records
        record = await self._persistently(records.read, self._key)
        stored = record and await self._persistently(records.read_call, self._key)
        if record is None or record.end or not stored:
            return False
        name = stored["action"]
        # A replica that serves only some actions shares its queue with those that serve the rest.
        for_others = name in server.contract.actions and name not in server.actions
        if self._stopped or for_others or (server.draining and records.shared):
            return records.shared
        if error := await self._reason_not_to_run(stored):
            record = await self._persistently(records.read, self._key) or record
            cancelled = "cancel" in record.fields
            await self._persistently(
                _end_unrun, server, records, record, error, cancelled=cancelled
            )
            return False

        outcome = await self._execute(stored)
        repeatable = stored["ticket"] is None and records.shared
        if repeatable and self._leaving and (outcome is None or isinstance(outcome, Failure)):
            return True
        cancelled = outcome is None and not self._stopped
        if outcome is None:
            cause = "The task was cancelled." if cancelled else "The server shut down."
            outcome = Failure.of(self._cut_short(cause, name))
        await self._persistently(records.end, record, outcome, cancelled=cancelled)
        return False

    @property
    def _leaving(self) -> bool:
        return self._stopped or self._server.draining

    async def _reason_not_to_run(self, stored: dict[str, Any]) -> BuiltInError | None:
        """Marks the task as started by this job, and says why it must not run after all."""
        name, ticket = stored["action"], stored["ticket"]
        for number in range(1 if ticket else MAX_RUNS):
            holder = await self._persistently(
                self._records.put, self._key, f"run:{number}", self._id
            )
            if holder == _CANCELLED:
                return Refusal(_CANCELLED_EARLY)
            if holder == self._id:
                break
        else:
            return self._cut_short("The worker that ran the task was lost.", name)
        if name not in self._server.actions or self._server.action_digest(name) != stored["digest"]:
            return self._cut_short("This action changed.", name) if number else Refusal(_CHANGED)
        if ticket and not await self._persistently(self._server.store.spend, ticket):
            return self._cut_short("The store lost track of the task.", name)
        return None

    def _cut_short(self, cause: str, name: str) -> BuiltInError:
        action = self._server.contract.actions.get(name)
        return Timeout(cause if action and action.read_only else Effect.UNKNOWN.explain(cause))

    async def _execute(self, stored: dict[str, Any]) -> Outcome | None:
        """None if the run was cancelled or stopped."""
        self._call = call = _call_from(stored)
        call.progress = self._note_progress
        if stored["can_ask"]:
            call.ask_user = self._ask
        outcome = None
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(self._watch_for_cancel)
            watchers.start_soon(self._report)
            with self._scope:
                outcome = await self._server.run_admitted(call)
            watchers.cancel_scope.cancel()
        return outcome

    async def _watch_for_cancel(self) -> None:
        async with self._records.following(self._key) as states:
            async for record in states:
                if record and "cancel" in record.fields:
                    self._scope.cancel()

    async def _report(self) -> None:
        """Stores the latest status, so that a handler never waits for the store to give one."""
        while True:
            status = {"time": time.time(), "progress": self._progress, "questions": self._questions}
            self._news.clear()
            await self._persistently(self._records.put, self._key, "status", status, once=False)
            await anyio.sleep(_SECONDS_BETWEEN_REPORTS)
            await self._news.wait()

    async def _note_progress(self, done: float, total: float | None, message: str | None) -> None:
        self._progress = [done, total, message and cut(message)]
        self._news.set()

    async def _ask(self, message: str, form: type[M]) -> M:
        from mcp.server.elicitation import render_elicitation_schema

        self._asked += 1
        key = f"{self._id}-{self._asked}"
        self._questions[key] = {
            "message": message,
            "requestedSchema": render_elicitation_schema(form),
        }
        self._news.set()
        try:
            with self._slot_given_up():
                answer = await self._answer(key)
        finally:
            del self._questions[key]
            self._news.set()
        if answer.get("action") != "accept":
            raise Refusal("The task asked a question, which was declined.")
        try:
            return form.model_validate(answer.get("content") or {})
        except ValidationError:
            raise Refusal("The answer to the task's question does not fit its form.") from None

    async def _answer(self, key: str) -> dict[str, Any]:
        async with self._records.following(self._key) as states:
            async for record in states:
                if record is None or self._leaving:
                    break
                if (answer := record.fields.get(f"answer:{key}")) is not None:
                    return dict(answer)
        raise Refusal(
            "The task expired, or the server shut down, before its question was answered."
        )

    async def _persistently(self, step: Callable[..., Awaitable[T]], *args: Any, **named: Any) -> T:
        """Docket would drop a task that raised, so an outage of the store is waited out."""
        while True:
            try:
                return await step(*args, **named)
            except (RedisError, OSError) as error:
                if self._stopped:
                    raise
                log.warning("a task waits for the store: %s", type(error).__name__)
                await anyio.sleep(1)
