"""The server: a contract with its handlers, which every surface sends its calls to."""

import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from ..context import Caller
from ..contract import Action, current_name, no_such_action
from ..errors import BuiltInError, Refusal
from ..logs import call_secrets
from .calls import Call, Failure, Outcome
from .failures import run_catching
from .readiness import Readiness
from .run import ActionRun, ServedAction, Step
from .stages import STAGES, TASK_STAGES, join
from .stages.audit import audit_finish
from .state import ServerState
from .telemetry import with_telemetry

if TYPE_CHECKING:
    from .store.task_records import TaskRecords

S = TypeVar("S", default=Any)


class Server(Generic[S]):
    """A contract with its handlers. Make one with a generated package's `create_server`."""

    def __init__(self, state: ServerState, *, folder: Path, search: bool) -> None:
        self.contract = state.contract
        self.actions = state.actions
        """The actions that this server serves."""
        self.hooks = state.hooks
        self.errors = state.errors
        self.owners = state.owners
        self.store = state.store
        self.approvals = state.approvals
        self.approval_seconds, self.wait_seconds = state.approval_seconds, state.wait_seconds
        self.code = state.code
        self.folder = folder
        self.search = search
        """Whether the search tools are listed in place of the actions."""
        self._state = state
        self._readiness = Readiness(state)
        self._served = cache(lambda name: ServedAction(state, name))
        self._steps = cache(lambda name: join(STAGES, self._served(name)))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[S]:
        """Keep the services open. However many surfaces enter this, they are built once.

        Raises ValueError if the store is one that can never work.
        """
        async with self._state.lifespan.use() as services:
            self._state.writes.draining = False
            yield services

    @property
    def services(self) -> S:
        services: S = self._state.lifespan.services
        return services

    @property
    def task_records(self) -> "TaskRecords":
        return self._state.tasks

    @property
    def settings(self) -> Any:
        """The package's `Settings` model, or None if its spec has no settings."""
        return self._state.settings

    @property
    def deployment(self) -> str:
        return self._state.deployment

    @property
    def has_services(self) -> bool:
        """False before `running` is entered, and once the lifespan has ended."""
        return self._state.lifespan.is_open

    async def check(self) -> list[str]:
        """A sentence for each thing that would keep an action from working. It runs none.

        It opens and closes the services by itself, so call it outside `running`.
        """
        return await self._state.check()

    async def is_ready(self) -> bool:
        """Whether the store, each database and the `ready` hook answer. The log says why not."""
        return await self._readiness.check()

    def permitted(self, caller: Caller | None) -> Mapping[str, Action]:
        """The actions that this caller may be told of, as `listTools` says."""
        if self.contract.server.list_tools == "all":
            return self.actions
        return {name: a for name, a in self.actions.items() if self._state.lists(name, caller)}

    def action_digest(self, name: str) -> str:
        """A text that changes whenever this action's part of the contract does."""
        return self._served(name).digest

    async def call(self, call: Call) -> Outcome:
        """Send a call through the pipeline. Failures are returned; only cancellation is raised."""
        call.action = current_name(self.actions, call.action)
        if call.action not in self.actions:
            tools = (name for name, action in self.permitted(call.caller).items() if action.tool)
            failure = Failure(Refusal(no_such_action(call.action, tools)).body(), 404)
            await self._audit_unserved(call, failure)
            return failure
        # An embedder's mistake is not an error for the caller to read.
        self._state.lifespan.require_user()
        return await self._run(self._steps(call.action), ActionRun(self._served(call.action), call))

    async def refuse(self, call: Call, error: BuiltInError) -> Failure:
        """Log and audit a call that its surface turns away before the pipeline."""
        failure = Failure.of(error)
        if call.action in self.actions:
            await self._end(ActionRun(self._served(call.action), call), failure)
        else:
            await self._audit_unserved(call, failure)
        return failure

    async def run_admitted(self, call: Call) -> Outcome:
        """Run a call that `Call.background` took earlier, perhaps in another process."""
        run = self._resumed(call)
        try:
            return await self._run(join(TASK_STAGES, run.served), run)
        finally:
            self.dequeue(run.id)

    async def end_admitted(self, call: Call, error: BuiltInError) -> Failure:
        """Record the end of a call that `Call.background` took, and that will not run here."""
        failure = Failure.of(error)
        if call.action in self.code:
            run = self._resumed(call)
            self.dequeue(run.id)
            await self._end(run, failure)
        else:
            await self._audit_unserved(call, failure)
        return failure

    @property
    def draining(self) -> bool:
        """True from the start of `drain` until `running` is next entered."""
        return self._state.writes.draining

    def dequeue(self, call_id: str) -> None:
        """Let a shutdown stop waiting for a call that `Call.background` took."""
        self._state.writes.queued.pop(call_id, None)

    @property
    def has_queued_writes(self) -> bool:
        """Whether a write waits as a task that only this process can run."""
        return bool(self._state.writes.queued)

    async def drain(self, seconds: float) -> int:
        """Refuse new calls, and wait for the writes that are under way, in threads and tasks too.

        A write that outlasts the time is cut and logged, and its call returns an error.
        Gives the number that were cut.
        """
        return await self._state.writes.drain(seconds)

    def _resumed(self, call: Call) -> ActionRun:
        run, admission = ActionRun(self._served(call.action), call), call.admission
        assert admission is not None
        run.id, run.approval = admission["id"], admission["approval"]
        run.approver = admission["approver"]
        return run

    async def _audit_unserved(self, call: Call, failure: Failure) -> None:
        if (trail := self._state.audit) is not None:
            call.caller = self.owners.of(call.caller).caller
            await trail.finish(trail.record(call, secrets.token_hex(12)), failure, 0)

    async def _run(self, step: Step, run: ActionRun) -> Outcome:
        outer = call_secrets.set(run.secrets)
        try:
            return await with_telemetry(run.call, partial(run_catching, step, run))
        finally:
            call_secrets.reset(outer)
            if run.write is not None:
                self._state.writes.end(run.write)

    async def _end(self, run: ActionRun, failure: Failure) -> None:
        async def fail(run: ActionRun) -> Outcome:
            return failure

        await self._run(audit_finish(run.served, fail), run)
