"""One delivery of a task to a worker: whether it may run, the run itself, and its end."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

import anyio
from mcp.server.elicitation import render_elicitation_schema
from pydantic import BaseModel, ValidationError

from ...context import Caller, ClientInfo
from ...contract import current_name
from ...errors import BuiltInError, Refusal, Timeout
from ...jsontext import cut
from ..calls import Call, Failure, Outcome, Success
from ..server import Server
from ..store import retry_on_outage
from ..store.task_records import TaskRecord

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MAX_RUNS = 5
"""How often a task that is safe to repeat may start. It may be what kills its workers."""

_SECONDS_BETWEEN_REPORTS = 0.1
_CANCELLED_EARLY = "The task was cancelled before it started."
_CHANGED = "This action changed while the task was queued, so it did not start. Call it again."


def stored_call(server: Server[Any], call: Call, *, can_ask: bool) -> dict[str, Any]:
    """All that a worker needs to run an admitted call. The caller's token is no part of it."""
    caller, trace, action = call.caller, call.trace or {}, server.actions[call.action]
    return {
        "action": call.action,
        "digest": server.action_digest(call.action),
        "arguments": call.arguments,
        "caller": caller and [caller.id, sorted(caller.scopes), dict(caller.claims)],
        "client": call.client and asdict(call.client),
        "trace": {key: trace[key] for key in ("traceparent", "tracestate") if key in trace},
        "admission": call.admission,
        "repeatable": bool(action.read_only or action.idempotent),
        "can_ask": can_ask,
    }


async def _read_call(server: Server[Any], key: str) -> Any:
    """What `stored_call` gave, under the name that its action has now."""
    stored = await server.task_records.read_call(key)
    return stored and stored | {"action": current_name(server.contract.actions, stored["action"])}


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


async def cancel(server: Server[Any], key: str) -> None:
    """Tell a task's worker to stop it, or end it here if no worker has begun."""
    record = await server.task_records.update(
        key, lambda now: None if now.end else {"cancel": True}
    )
    if record and not record.end and not record.runs:
        await _end_without_running(server, record, Refusal(_CANCELLED_EARLY))


async def _end_without_running(
    server: Server[Any], record: TaskRecord, error: BuiltInError
) -> None:
    stored = await _read_call(server, record.key)
    ended = await server.task_records.end(
        record,
        Failure.of(error),
        record.effect,
        only_if=lambda now: now.runs == record.runs,
        cancelled=record.cancel,
    )
    if ended and stored:
        await server.end_admitted(_call_from(stored), error)


class Job:
    """Runs a task at most once, unless its action is read-only or idempotent."""

    def __init__(
        self,
        server: Server[Any],
        key: str,
        releasing_slot: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._server, self._records, self._key = server, server.task_records, key
        self._releasing_slot = releasing_slot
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
        server, records, shared = self._server, self._records, self._server.store.shared
        record = await self._retrying(records.read, self._key)
        stored = record and await self._retrying(_read_call, server, self._key)
        if record is None or record.end or not stored:
            return False
        if (
            self._stopped
            or (server.draining and shared)
            or await self._belongs_elsewhere(record, stored)
        ):
            return shared
        error = self._refusal(record, stored)
        if error is None:
            record, error = await self._start(record, stored)
        if error is not None:
            await self._retrying(_end_without_running, server, record, error)
            return False
        outcome = await self._execute(stored)
        if stored["repeatable"] and shared and self._leaving and not isinstance(outcome, Success):
            return True
        assert self._call is not None
        # Only this run's effect is known, and an earlier run may have had one.
        effect = record.effect if len(record.runs) > 1 else self._call.effect
        cause = "The server shut down." if self._stopped else "The task was cancelled."
        await self._retrying(
            records.end,
            record,
            outcome or Failure.of(Timeout(effect.explain(cause))),
            effect,
            only_if=lambda now: now.runs[-1:] in ([self._id], []),
            cancelled=outcome is None and not self._stopped,
            corrects=True,
        )
        return False

    @property
    def _leaving(self) -> bool:
        return self._stopped or self._server.draining

    def _can_run(self, stored: dict[str, Any]) -> bool:
        server, name = self._server, stored["action"]
        return name in server.actions and server.action_digest(name) == stored["digest"]

    async def _belongs_elsewhere(self, record: TaskRecord, stored: dict[str, Any]) -> bool:
        """Whether a replica that serves other actions, or another contract, is there to run it."""
        if self._can_run(stored):
            return False
        server, name = self._server, stored["action"]
        if name in server.contract.actions and name not in server.actions:
            return True
        return await self._retrying(self._records.has_worker, record)

    def _refusal(self, record: TaskRecord, stored: dict[str, Any]) -> BuiltInError | None:
        """Why the task must not start now."""
        if record.cancel:
            cause, early = "The task was cancelled.", _CANCELLED_EARLY
        elif not self._can_run(stored):
            cause, early = "This action changed.", _CHANGED
        elif len(record.runs) >= (MAX_RUNS if stored["repeatable"] else 1):
            cause = early = "The worker that ran the task was lost."
        else:
            return None
        return Timeout(record.effect.explain(cause)) if record.runs else Refusal(early)

    async def _start(
        self, record: TaskRecord, stored: dict[str, Any]
    ) -> tuple[TaskRecord, BuiltInError | None]:
        """Mark the task as started by this job, or say why it must not run after all."""

        def start(now: TaskRecord) -> dict[str, Any] | None:
            if now.end or self._id in now.runs or self._refusal(now, stored):
                return None
            return {"runs": [*now.runs, self._id], "asked": {}, "answers": {}}

        latest = await self._retrying(self._records.update, self._key, start)
        record = latest or record
        if self._id not in record.runs:
            return record, self._refusal(record, stored) or Refusal("The task has ended.")
        if stored["repeatable"] or await self._retrying(self._records.spend_ticket, self._key):
            return record, None
        return record, Timeout(record.effect.explain("The store lost track of the task."))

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
                if record and record.cancel:
                    self._scope.cancel()

    async def _report(self) -> None:
        """Stores the latest status, so that a handler never waits for the store to give one."""

        def status(now: TaskRecord) -> dict[str, Any] | None:
            answers = {key: given for key, given in now.answers.items() if key in self._questions}
            fields = {"progress": self._progress, "asked": self._questions, "answers": answers}
            return None if now.end else fields

        while True:
            await self._news.wait()
            self._news.clear()
            await self._retrying(self._records.update, self._key, status)
            await anyio.sleep(_SECONDS_BETWEEN_REPORTS)

    async def _note_progress(self, done: float, total: float | None, message: str | None) -> None:
        self._progress = [done, total, message and cut(message)]
        self._news.set()

    async def _ask(self, message: str, form: type[M]) -> M:
        self._asked += 1
        key = f"{self._id}-{self._asked}"
        self._questions[key] = {
            "message": message,
            "requestedSchema": render_elicitation_schema(form),
        }
        self._news.set()
        try:
            with self._releasing_slot():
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
                if (answer := record.answers.get(key)) is not None:
                    return dict(answer)
        raise Refusal(
            "The task expired, or the server shut down, before its question was answered."
        )

    async def _retrying(self, step: Callable[..., Awaitable[T]], *args: Any, **named: Any) -> T:
        """Docket would drop a task that raised, so an outage of the store is waited out."""
        return await retry_on_outage(partial(step, *args, **named), lambda: self._stopped)
