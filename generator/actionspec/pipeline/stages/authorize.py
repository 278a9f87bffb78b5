"""Asks the `authorize` hook, which must say True."""

from ...errors import Forbidden
from ...typed.encode import Misfit
from ..calls import Failure, Outcome
from ..run import Run, Served, Step


def authorize(served: Served, proceed: Step) -> Step:
    if (hook := served.runtime.hooks.authorize) is None:
        return proceed

    async def step(run: Run) -> Outcome:
        services = served.runtime.lifespan.services
        verdict = await served.invoke_hook(hook, run.caller, served.name, run.input, services)
        if verdict is False:
            return Failure.of(Forbidden())
        if verdict is not True:
            raise Misfit("the `authorize` hook must return True or False")
        return await proceed(run)

    return step
