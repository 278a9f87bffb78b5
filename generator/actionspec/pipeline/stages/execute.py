"""The last step: the handler or upstream request, inside `around` and the action's `timeout`."""

import inspect
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, TypeAlias

import anyio

from ...context import ActionCall
from ...contract.results import Results
from ...contract.upstreams import DEFAULT_TIMEOUT
from ...errors import (
    MAY_HAVE_TAKEN_EFFECT,
    ActionError,
    Forbidden,
    RateLimited,
    Timeout,
    Unimplemented,
    UpstreamFailed,
)
from ..calls import Failure, Outcome
from ..hooks import Function
from ..invoke import contained, invoke
from ..iterators import holds_iterator, read_in_thread, read_on_loop
from ..run import ActionRun, ServedAction, Step
from ..telemetry import log_fault

Work: TypeAlias = Callable[[ActionRun], Awaitable[Any]]
"""Gives a result that has yet to be held to the contract."""


def execute(served: ServedAction) -> Step:
    handler, seconds = served.binding.handler, served.action.timeout
    work = _request(served) if handler is None else _handler(served, handler)
    if (around := served.state.hooks.around) is not None:
        work = _inside_hook(served, around, work)
    if handler is None:
        # The request keeps the time itself, since it can tell whether a write was sent.
        seconds = None if around is None else (seconds or DEFAULT_TIMEOUT) + 1

    async def step(run: ActionRun) -> Outcome:
        run.entered, run.did_nothing = True, False
        try:
            with nullcontext() if seconds is None else anyio.move_on_after(seconds):
                return served.shapes.success(await work(run))
        except anyio.get_cancelled_exc_class():
            run.cancel()
            raise
        except ActionError as error:
            run.did_nothing = not run.returned and _invites_a_retry(error, served)
            raise
        run.cancel()
        wrote = f"{Timeout.message} {MAY_HAVE_TAKEN_EFFECT}" if run.call.started else None
        return Failure.of(Timeout(wrote))

    return step


def _invites_a_retry(error: ActionError, served: ServedAction) -> bool:
    """Whether the error says that nothing was done, and that the same call may work later."""
    if error._received:
        return False
    if isinstance(error, UpstreamFailed):
        # A handler may have done other work before the request that failed.
        return error.no_effect and served.binding.kind == "http"
    if isinstance(error, Forbidden):
        return bool(error.scopes)
    return isinstance(error, RateLimited | Unimplemented)


def _handler(served: ServedAction, handler: Function) -> Work:
    def on_loop(run: ActionRun) -> Awaitable[Any]:
        return contained(handler(run.input, run.context))

    async def in_thread(run: ActionRun) -> Any:
        def call() -> Any:
            try:
                result = handler(run.input, run.context)
                if _is_unread(served, result):
                    return read_in_thread(result, lambda: run.context.cancelled)
                return result
            except Exception as error:
                # A declared error is how a handler stops once it sees `ctx.cancelled`.
                if run.context.cancelled and not isinstance(error, ActionError):
                    problem = f"{served.name} failed after its call timed out or was cancelled"
                    log_fault(logging.ERROR, problem, error, run.secrets)
                raise

        running = threading.Lock()
        if run.write is not None:
            run.write.thread = running
        return await invoke(call, threads=served.threads, running=running)

    return _reading(served, on_loop if inspect.iscoroutinefunction(handler) else in_thread)


def _reading(served: ServedAction, work: Work) -> Work:
    """The work, followed by reading any generator that is still in its result."""

    async def read(run: ActionRun) -> Any:
        result = await work(run)
        return await contained(read_on_loop(result)) if _is_unread(served, result) else result

    return read


def _is_unread(served: ServedAction, result: Any) -> bool:
    # Searching models costs time. Without a timeout, the encoder can read what they hold.
    return holds_iterator(result, in_models=served.action.timeout is not None)


def _request(served: ServedAction) -> Work:
    from ...bindings.http import DeclaredFailure

    state, upstreams = served.state, served.state.upstreams
    assert upstreams is not None
    results = Results(state.contract, state.errors)

    async def request(run: ActionRun) -> Any:
        try:
            return await upstreams.call(
                served.name, served.action, run.filled, run.caller, run.call.token
            )
        except DeclaredFailure as failure:
            # As the generated class, so that `around` can catch it.
            raise results.error({**failure.fields, "_tag": failure.name, "message": ""}) from None

    return request


def _inside_hook(served: ServedAction, around: Function, work: Work) -> Work:
    async def hooked(run: ActionRun) -> Any:
        spent = False

        async def proceed() -> Any:
            nonlocal spent
            if spent:
                raise RuntimeError(f"{served.name} writes, so `around` may proceed only once")
            spent = run.call.started
            result = await work(run)
            run.returned = True
            return result

        call = ActionCall(served.name, run.input, run.context)
        try:
            return await served.invoke_hook(around, call, proceed)
        finally:
            # A task that the hook left behind must not start the write after the call has ended.
            spent = run.call.started

    return _reading(served, hooked)
