"""MCP's tasks extension, and `wait_for_task` for the clients that lack it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, Method, types
from mcp.server.extension import Extension, MethodBinding
from pydantic import ConfigDict

from ...contract import Action
from ...contract.access import access_error
from ...errors import (
    BuiltInError,
    Effect,
    InternalError,
    InvalidInput,
    Refusal,
)
from ...logs import log
from ...pipeline.calls import Call, Failure, Outcome, Queued, as_failure
from ...pipeline.server import Server
from ...pipeline.store import StoreError
from ...pipeline.store.task_records import LIFETIME_SECONDS, TaskRecord
from ...pipeline.tasks.ids import action_of_task
from ...pipeline.tasks.queue import queue_of
from ...pipeline.telemetry import internal_error
from ..content import error_result
from ..protocol import is_modern
from .peer import Peer
from .requests import Request, tool_result

IDENTIFIER = "io.modelcontextprotocol/tasks"

_POLL_MILLISECONDS = 1000
_UNKNOWN = (
    "No task has this id. It may have expired, be another caller's, or date from before the "
    "server's settings changed. If it was a write, check whether it ran before you repeat it."
)


class _About(types.RequestParams):
    task_id: str


class _Answers(_About):
    input_responses: dict[str, Any]


class _Reply(types.Result):
    model_config = ConfigDict(extra="allow")


class Tasks(Extension):
    """Serves the actions that have `task`, to clients with the extension and without it."""

    identifier = IDENTIFIER

    def __init__(self, server: Server[Any], peer_of: Callable[[Request], Peer]) -> None:
        self._server, self._peer_of = server, peer_of
        self._queue, self._records = queue_of(server), server.task_records

    def extension_lifespan(self) -> AbstractAsyncContextManager[None]:
        return self._queue.running()

    def methods(self) -> Sequence[MethodBinding]:
        return [
            self._binding("tasks/get", _About, self._get),
            self._binding("tasks/update", _Answers, self._update),
            self._binding("tasks/cancel", _About, self._cancel),
        ]

    async def call(
        self, request: Request, peer: Peer, call: Call, finish: Callable[[Outcome], dict[str, Any]]
    ) -> dict[str, Any]:
        """Answer a `tools/call` with a new task, or wait for the task on the client's behalf."""
        action, extended = self._server.actions[call.action], _has_extension(request)
        if action.task == "required" and not extended and not access_error(action, peer.caller):
            await self._server.refuse(call, Refusal())
            raise _needs_extension()
        can_ask = action.task == "required" and call.approval.can_return
        call.background = partial(self._queue.submit, can_ask=can_ask)
        if not extended:
            return finish(await peer.run(partial(self._call_and_wait, request, peer), call))
        outcome = await peer.run(self._server.call, call)
        if isinstance(outcome, Queued) and (record := await self._just_made(outcome.task_id, peer)):
            ended = await self._records.outcome(record)
            return {"resultType": "task", **_task(outcome.task_id, record, ended)}
        return finish(outcome)

    async def wait(self, request: Request, arguments: Any) -> dict[str, Any]:
        """Answer a call of `wait_for_task` as the task's own action would have been answered."""
        try:
            task_id = self._id_in(arguments)
            record = await self._queue.find(task_id, self._peer_of(request).caller)
            if record is None:
                raise Refusal(_UNKNOWN)
        except BuiltInError as error:
            return {"resultType": "complete", **error_result(Failure.of(error).text)}
        except StoreError as error:
            log.warning("a task could not be read: %s", error)
            # Any other error could lead a model to repeat the call that made the task.
            return {"resultType": "complete", **error_result(as_failure(Queued(task_id)).text)}
        seconds = self._server.wait_seconds
        record = await self._queue.wait(record, seconds, request.session.report_progress)
        return tool_result(
            self._action(task_id), await self._outcome(task_id, record), request.protocol_version
        )

    async def _call_and_wait(self, request: Request, peer: Peer, call: Call) -> Outcome:
        """Make a task and wait for it, so that the client sees an ordinary call."""
        # A wait for approval counts too, since it is the whole call that a client gives up on.
        deadline = anyio.current_time() + self._server.wait_seconds
        outcome = await self._server.call(call)
        if not isinstance(outcome, Queued):
            return outcome
        task_id = outcome.task_id
        if (record := await self._just_made(task_id, peer)) is None:
            return outcome
        # With an idempotency key, retries share the task, so it is not this call's alone.
        alone = call.admission is not None and not call.keyed
        seconds = max(0, deadline - anyio.current_time())
        try:
            latest = await self._queue.wait(record, seconds, request.session.report_progress)
        except anyio.get_cancelled_exc_class():
            if alone and not self._server.draining:
                with anyio.CancelScope(shield=True):
                    await self._queue.cancel(record)
            raise
        outcome = await self._outcome(task_id, latest)
        if alone and latest and latest.end:
            with suppress(StoreError):
                await self._records.forget(latest)
        return outcome

    async def _outcome(self, task_id: str, record: TaskRecord | None) -> Outcome:
        if record is None:
            return Failure.of(Refusal(Effect.UNKNOWN.explain("The task is lost.")))
        # If the store fails just now, the result can still be waited for.
        with suppress(StoreError):
            return await self._records.outcome(record) or Queued(task_id)
        return Queued(task_id)

    def _binding(
        self, name: str, params_type: type[_About], handle: Callable[..., Awaitable[dict[str, Any]]]
    ) -> MethodBinding:
        async def handler(request: Request, params: _About) -> _Reply:
            if not _has_extension(request):
                raise _needs_extension()
            if (record := await self._find(params.task_id, self._peer_of(request))) is None:
                raise MCPError(types.INVALID_PARAMS, _UNKNOWN)
            return _Reply(**await handle(request, params, record))

        return Method(name, params_type, _Reply, name_param="taskId").server_binding(handler)

    async def _get(self, request: Request, params: _About, record: TaskRecord) -> dict[str, Any]:
        outcome = await self._records.outcome(record)
        task = _task(params.task_id, record, outcome)
        if task["status"] == "input_required":
            task["inputRequests"] = {
                key: {"method": "elicitation/create", "params": {"mode": "form", **form}}
                for key, form in record.questions.items()
            }
        elif task["status"] == "failed" and isinstance(failure := outcome, Failure):
            error = {"code": types.INTERNAL_ERROR, "message": failure.body["message"]}
            task["error"] = error | {"data": failure.body}
        elif task["status"] == "completed" and outcome:
            action = self._action(params.task_id)
            task["result"] = tool_result(action, outcome, request.protocol_version)
        return task

    async def _update(
        self, request: Request, params: _Answers, record: TaskRecord
    ) -> dict[str, Any]:
        await self._queue.answer(record, params.input_responses)
        return {}

    async def _cancel(self, request: Request, params: _About, record: TaskRecord) -> dict[str, Any]:
        await self._queue.cancel(record)
        return {}

    async def _just_made(self, task_id: str, peer: Peer) -> TaskRecord | None:
        """None if the store fails now. The task will still run, so StillRunning is the answer."""
        with suppress(MCPError):
            return await self._find(task_id, peer)
        return None

    async def _find(self, task_id: str, peer: Peer) -> TaskRecord | None:
        try:
            return await self._queue.find(task_id, peer.caller)
        except BuiltInError as error:
            code, failure = types.INVALID_PARAMS, Failure.of(error)
        except Exception as error:  # noqa: BLE001
            code = types.INTERNAL_ERROR
            failure = Failure.of(internal_error("a task could not be read", error))
        raise MCPError(code, failure.text, failure.body)

    def _action(self, task_id: str) -> Action:
        return self._server.actions[action_of_task(self._server.actions, task_id)]

    def _id_in(self, arguments: Any) -> str:
        ignored = set(self._server.contract.server.ignore_arguments)
        match arguments:
            case {"id": str(task_id), **rest} if rest.keys() <= ignored:
                return task_id
        raise InvalidInput.as_a_whole('must be {"id": ...}, with the `id` that StillRunning gave')


def _has_extension(request: Request) -> bool:
    capabilities = request.session.client_capabilities
    declared = capabilities.extensions if capabilities else None
    return is_modern(request.protocol_version) and IDENTIFIER in (declared or ())


def _needs_extension() -> MCPError:
    needed: dict[str, Any] = {"requiredCapabilities": {"extensions": {IDENTIFIER: {}}}}
    message = f"This needs a client with the extension {IDENTIFIER}."
    return MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, message, needed)


def _task(task_id: str, record: TaskRecord, outcome: Outcome | None) -> dict[str, Any]:
    """The fields that every state of a task has on the wire."""
    status, message = _status(record, outcome)
    return {
        "taskId": task_id,
        "status": status,
        **({"statusMessage": message} if message else {}),
        "createdAt": _timestamp(record.created),
        "lastUpdatedAt": _timestamp(record.updated),
        "ttlMs": LIFETIME_SECONDS * 1000,
        "pollIntervalMs": _POLL_MILLISECONDS,
    }


def _status(record: TaskRecord, outcome: Outcome | None) -> tuple[str, str | None]:
    if record.end is None:
        told = _progress_text(*record.progress) if record.progress else None
        return "input_required" if record.questions else "working", told
    if not isinstance(outcome, Failure):
        return "completed", None
    if record.end["cancelled"]:
        return "cancelled", outcome.body["message"]
    # Whatever the action itself answers, a crash included, completes the task. It fails only if
    # the server could not start a write, as when its audit record cannot be stored.
    unstarted = not record.read_only and record.effect is Effect.NOT_STARTED
    failed = unstarted and outcome.tag == InternalError._tag
    return "failed" if failed else "completed", outcome.body["message"]


def _progress_text(done: float, total: float | None, message: str | None) -> str:
    count = f"{done:.12g}" if total is None else f"{done:.12g} of {total:.12g}"
    return f"{message} ({count})" if message else count


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
