"""Holds the caller to the action's `caller` line, before any argument is looked at."""

from ...contract.access import access_error
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step


def authenticate(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        if refusal := access_error(served.action, run.call.caller):
            return Failure.of(refusal)
        return await proceed(run)

    return proceed if served.action.public else step
