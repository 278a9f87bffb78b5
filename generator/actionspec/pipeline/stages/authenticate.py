"""Holds the caller to the action's `caller` line, before any argument is looked at."""

from ..calls import Failure, Outcome
from ..run import Run, Served, Step
from ..runtime import turned_away


def authenticate(served: Served, proceed: Step) -> Step:
    async def step(run: Run) -> Outcome:
        if refusal := turned_away(served.action, run.call.caller):
            return Failure.of(refusal)
        return await proceed(run)

    return proceed if served.action.public else step
