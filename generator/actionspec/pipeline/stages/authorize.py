"""Asks the `authorize` hook, which must say True."""

from ...errors import Forbidden
from ...models.encode import ContractViolation
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step


def authorize(served: ServedAction, proceed: Step) -> Step:
    if (hook := served.state.hooks.authorize) is None:
        return proceed

    async def step(run: ActionRun) -> Outcome:
        services = served.state.lifespan.services
        verdict = await run.invoke_hook(hook, run.caller, served.name, run.input, services)
        if verdict is False:
            return Failure.of(Forbidden())
        if verdict is not True:
            raise ContractViolation("the `authorize` hook must return True or False")
        return await proceed(run)

    return step
