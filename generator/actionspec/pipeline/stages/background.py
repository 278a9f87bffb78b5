"""Hands an admitted call to its surface's task queue, in place of running it here."""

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
        queued = False
        if holds_shutdown:
            writes.queued[run.id] = served.name
        try:
            outcome = await call.background(call)
            queued = isinstance(outcome, Queued)
        finally:
            if not queued:
                writes.queued.pop(run.id, None)
        return outcome

    return step if served.action.task else proceed
