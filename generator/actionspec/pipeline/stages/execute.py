"""The last step: the action's binding, inside `around` and the action's `timeout`."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import anyio

from ...cancellation import with_time_to_clean_up
from ...errors import Effect, Timeout
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step
from .around import inside_hook


def execute(served: ServedAction) -> Step:
    bound, around = served.bound, served.state.hooks.around

    async def carry_out(run: ActionRun) -> Any:
        result = await bound.run(run)
        if run.effect is Effect.UNKNOWN:
            run.effect = Effect.DONE
        return result

    work = carry_out if around is None else partial(inside_hook, around, carry_out)
    is_valid = bound.gives_valid_json and around is None
    seconds = served.action.timeout
    if bound.own_timeout is not None:
        seconds = None if around is None else bound.own_timeout + 1

    async def step(run: ActionRun) -> Outcome:
        try:
            with nullcontext() if seconds is None else anyio.move_on_after(seconds):
                result = await with_time_to_clean_up(work(run))
                return served.shapes.success(result, run.effect, run.secrets, is_valid=is_valid)
        except anyio.get_cancelled_exc_class():
            run.cancel()
            raise
        run.cancel()
        return Failure.of(Timeout(run.effect.explain(Timeout.message)))

    return step
