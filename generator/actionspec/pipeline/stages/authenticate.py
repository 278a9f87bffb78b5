"""Enforces the action's `caller` rule, before any argument is looked at."""

from ...contract.access import access_error
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step


def authenticate(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        refusal = access_error(served.action, run.caller)
        if refusal := refusal or served.state.owners.tenant_error(run.owner):
            return Failure.of(refusal)
        return await proceed(run)

    return proceed if served.action.public else step
