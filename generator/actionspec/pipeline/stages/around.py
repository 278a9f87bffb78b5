"""The `around` hook, which wraps an action's binding."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from ... import jsontext
from ...bindings.handler.binding import note_failure
from ...bindings.handler.iterators import read_all, read_iterators
from ...context import ActionCall
from ...errors import ActionError, Effect
from ...models import MISSING
from ..run import ActionRun

Work: TypeAlias = Callable[[ActionRun], Awaitable[Any]]
"""Runs the binding, and gives its result before validation."""


async def inside_hook(around: Callable[..., Any], work: Work, run: ActionRun) -> Any:
    """What the hook makes of this work."""
    proceed = _Proceed(work, run)
    call = ActionCall(run.served.name, proceed.input, run.context)
    try:
        result = await run.invoke_hook(around, call, proceed)
        result = await read_iterators(run.served.action, result)
    except BaseException as error:
        if error is not proceed.raised:
            _doubt_effect(run)
            if isinstance(error, ActionError):
                note_failure(run, error)
        raise
    finally:
        # A task that the hook left behind must not start the write after the call has ended.
        proceed.spent = True
    _doubt_effect(run)
    if proceed.awaits_commit:
        run.effect = Effect.DONE
    return result


def _doubt_effect(run: ActionRun) -> None:
    """The hook ended the call in its own way, and may have done the work elsewhere."""
    if run.effect is Effect.NONE:
        run.effect = Effect.UNKNOWN


class _Proceed:
    def __init__(self, work: Work, run: ActionRun) -> None:
        self._work, self._run, self._sent = work, run, jsontext.dumps(run.arguments)
        self.input = self._input_as_sent()
        """The hook's own copy, so that nothing it does can change what was approved."""
        self.spent = False
        self.raised: ActionError | None = None
        self.awaits_commit = False
        """Whether a write ran on the hook's own services, and so lasts only if the hook returns."""

    async def __call__(self, *, services: Any = MISSING) -> Any:
        run, name = self._run, self._run.served.name
        if self.spent and not run.served.action.read_only:
            raise RuntimeError(f"{name} writes, so `around` may proceed only once")
        # On a second attempt, it may be the handler that changed its input.
        if self.input != run.input and self.input != self._input_as_sent():
            raise RuntimeError("`around` changed `call.input`, but only the caller's input may run")
        self.spent = True
        try:
            return await (self._work(run) if services is MISSING else self._with(services))
        except ActionError as error:
            self.raised = error
            raise

    def _input_as_sent(self) -> Any:
        return self._run.served.shapes.typed(jsontext.loads(self._sent))

    async def _with(self, services: Any) -> Any:
        run = self._run
        with run.using(services):
            result = await read_all(await self._work(run))
        # What another binding did is in no transaction of the hook's.
        self.awaits_commit = run.effect is Effect.DONE and run.served.action.binding == "handler"
        if self.awaits_commit:
            run.effect = Effect.UNKNOWN
        run.check_result(result)
        return result
