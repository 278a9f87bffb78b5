"""Running a handler: on the event loop if it is `async`, and otherwise in a thread."""

import inspect
import logging
import threading
from typing import Any

from ...contract import Action
from ...errors import ActionError, Effect, invites_retry
from ...invoke import Threads, await_user_code, invoke
from ...logs import log_fault
from ..protocol import Binding, BindingCall, BoundAction, Function
from .iterators import is_unread, read_in_thread, read_iterators


class HandlerBinding(Binding):
    """The handlers of a generated package."""

    async def verify(self) -> list[str]:
        problems = []
        for name in self.server.actions:
            code = self.server.code[name]
            for companion in ("needs_approval", "question"):
                try:
                    if (look_up := getattr(code, companion)) is not None:
                        look_up()
                except AttributeError:
                    problems.append(f"the handler's file of {name} defines no `{companion}`")
        return problems

    def bind(self, name: str) -> BoundAction:
        handler = self.server.code[name].handler
        assert handler is not None
        return _Handler(name, self.server.contract.actions[name], handler)


class _Handler(BoundAction):
    def __init__(self, name: str, action: Action, handler: Function) -> None:
        self._name, self._action, self._handler = name, action, handler
        self._is_async = inspect.iscoroutinefunction(handler)
        self._threads = Threads(name)

    def check(self, call: BindingCall) -> None:
        _ = call.input, call.context

    async def run(self, call: BindingCall) -> Any:
        # What `around` sent before is not the action's work.
        call.accepted_writes.clear()
        try:
            if self._is_async:
                result = await await_user_code(self._handler(call.input, call.context))
            else:
                call.runs_in_thread(running := threading.Lock())
                result = await invoke(
                    self._in_thread,
                    call,
                    threads=self._threads,
                    owner=call.owner.name,
                    running=running,
                )
            return await read_iterators(self._action, result)
        except ActionError as error:
            if not call.accepted_writes:
                note_failure(call, error)
            raise

    def _in_thread(self, call: BindingCall) -> Any:
        context = call.context
        try:
            result = self._handler(call.input, context)
            if is_unread(self._action, result):
                return read_in_thread(result, lambda: context.cancelled)
            return result
        except Exception as error:
            # A declared error is how a handler stops once it sees `ctx.cancelled`.
            if context.cancelled and not isinstance(error, ActionError):
                problem = f"{self._name} failed after its call timed out or was cancelled"
                log_fault(logging.ERROR, problem, error)
            raise


def note_failure(call: BindingCall, error: ActionError) -> None:
    """Mark a write as having no effect, if the user's code raised an error that says so."""
    if invites_retry(error) and call.effect is Effect.UNKNOWN:
        call.effect = Effect.NONE
