"""The last step: the action's binding, inside `around` and the action's `timeout`."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, TypeAlias

import anyio

from ...bindings.handler.binding import note_failure
from ...bindings.handler.iterators import read_iterators
from ...context import ActionCall
from ...errors import ActionError, Effect, Timeout
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step

Work: TypeAlias = Callable[[ActionRun], Awaitable[Any]]
"""Gives a result that has yet to be held to the contract."""


def execute(served: ServedAction) -> Step:
    bound, around = served.bound, served.state.hooks.around

    async def carry_out(run: ActionRun) -> Any:
        result = await bound.run(run)
        if run.effect is Effect.UNKNOWN:
            run.effect = Effect.DONE
        return result

    work = carry_out if around is None else _inside_hook(served, around, carry_out)
    seconds = served.action.timeout
    if bound.own_timeout is not None:
        seconds = None if around is None else bound.own_timeout + 1

    async def step(run: ActionRun) -> Outcome:
        try:
            with nullcontext() if seconds is None else anyio.move_on_after(seconds):
                return served.shapes.success(await work(run), run.effect, run.secrets)
        except anyio.get_cancelled_exc_class():
            run.cancel()
            raise
        run.cancel()
        return Failure.of(Timeout(run.effect.explain(Timeout.message)))

    return step


def _inside_hook(served: ServedAction, around: Callable[..., Any], work: Work) -> Work:
    writes = not served.action.read_only

    async def hooked(run: ActionRun) -> Any:
        spent = False
        raised: ActionError | None = None

        async def proceed() -> Any:
            nonlocal spent, raised
            if spent:
                raise RuntimeError(f"{served.name} writes, so `around` may proceed only once")
            spent = writes
            try:
                return await work(run)
            except ActionError as error:
                raised = error
                raise

        call = ActionCall(served.name, run.input, run.context)
        failure: ActionError | None = None
        try:
            return await read_iterators(served.action, await run.invoke_hook(around, call, proceed))
        except ActionError as error:
            failure = error
            raise
        finally:
            # A task that the hook left behind must not start the write after the call has ended.
            spent = writes
            if failure is None or failure is not raised:
                # The hook ended the call in its own way, and may have done the work elsewhere.
                if run.effect is Effect.NONE:
                    run.effect = Effect.UNKNOWN
                if failure is not None:
                    note_failure(run, failure)

    return hooked
