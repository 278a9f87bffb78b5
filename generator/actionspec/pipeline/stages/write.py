"""Marks the start of a write, after which a shutdown waits for it and errors say that it began."""

import anyio.lowlevel

from ...errors import Effect, RateLimited, Timeout
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step

_CUT = "The server shut down before the action finished."


def shutting_down() -> Failure:
    return Failure.of(RateLimited(1, "The server is shutting down, and did not run this call."))


def write(served: ServedAction, proceed: Step) -> Step:
    writes = served.state.writes

    async def step(run: ActionRun) -> Outcome:
        # The store and the audit trail hold a cancellation back, and it must not land mid-write.
        await anyio.lowlevel.checkpoint_if_cancelled()
        was_queued = writes.queued.pop(run.id, None) if run.call.admission else None
        if writes.draining and not was_queued:
            return shutting_down()
        run.effect = Effect.UNKNOWN
        # The server ends the write, once the outer stages have recorded its outcome.
        run.write = writes.start(served.name)
        with run.write.scope:
            return await proceed(run)
        return Failure.of(Timeout(run.effect.explain(_CUT)))

    return proceed if served.action.read_only else step
