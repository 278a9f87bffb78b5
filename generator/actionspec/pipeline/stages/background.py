"""Hands an admitted call to its surface's task queue, in place of running it here."""

from ...errors import Effect
from ..calls import Outcome, Queued
from ..run import ActionRun, ServedAction, Step
from .write import shutting_down


def background(served: ServedAction, proceed: Step) -> Step:
    writes = served.state.writes
    # With no replica to take it over, a write that was accepted must run before the process ends.
    holds_shutdown = not (served.action.read_only or served.state.store.shared)

    async def step(run: ActionRun) -> Outcome:
        call = run.call
        if call.background is None:
            return await proceed(run)
        if writes.draining:
            return shutting_down()
        call.arguments = run.arguments
        call.admission = {"id": run.id, "approval": run.approval, "approver": run.approver}
        # The task may be queued even if this is cancelled, or the queue's answer is lost.
        queued = False
        if not served.action.read_only:
            run.effect = Effect.UNKNOWN
        if holds_shutdown:
            writes.queued[run.id] = served.name
        try:
            outcome = await call.background(call)
            queued = isinstance(outcome, Queued)
        finally:
            if not queued:
                writes.queued.pop(run.id, None)
        if not queued:
            run.effect = Effect.NOT_STARTED
        return outcome

    return step if served.action.task else proceed
