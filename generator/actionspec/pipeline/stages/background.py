"""Hands an admitted call to its surface's task queue, in place of running it here."""

from ...errors import StillRunning
from ..calls import Failure, Outcome
from ..run import Run, Served, Step


def background(served: Served, proceed: Step) -> Step:
    async def step(run: Run) -> Outcome:
        call = run.call
        if call.background is None:
            return await proceed(run)
        call.arguments = run.arguments
        call.admission = {"id": run.id, "approval": run.approval, "claim": run.claim}
        # The task may be queued even if this is cancelled, or the queue's answer is lost.
        run.unaffected = False
        outcome = await call.background(call)
        run.unaffected = isinstance(outcome, Failure) and outcome.tag != StillRunning._tag
        return outcome

    return step if served.action.task else proceed
