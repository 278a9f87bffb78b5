"""What the stages work on: a served action, and one call of it on its way through them."""

import asyncio
import hashlib
import secrets
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

from .. import jsontext
from ..context import AskUser, CallerContext, Context, Progress
from ..contract import placeholders
from ..errors import Effect, Refusal
from ..invoke import Threads, invoke
from ..redaction import Secrets
from .approvals import WaitingRequest
from .calls import ApprovalState, Call, Outcome
from .in_flight import Write
from .shapes import ActionShapes
from .state import ServerState

T = TypeVar("T")


class ServedAction:
    """An action as one server serves it. It is put together by the action's first call."""

    def __init__(self, state: ServerState, name: str) -> None:
        self.state, self.name, self.code = state, name, state.code[name]
        self.action = state.contract.actions[name]
        self.shapes = ActionShapes(self.action, self.code.input, state.contract.server)
        self.bound = state.bindings[self.action.binding].bind(name)
        for binding in state.bindings.values():
            self.bound = binding.wrap(name, self.bound)
        self.hook_threads = Threads(f"a hook of {name}")

    @cached_property
    def digest(self) -> str:
        """Changes with the action's own part of the contract, its destination, and the tenant."""
        parts = [self.state.contract.server.tenant, *self._declared()]
        return hashlib.sha256(jsontext.dumps(parts).encode()).hexdigest()[:32]

    @cached_property
    def claims(self) -> list[str]:
        """The caller's claims that its placeholders read."""
        return placeholders.claims(self._declared())

    def _declared(self) -> list[dict[str, Any]]:
        # A rename changes nothing that an action does, so its queued tasks still run.
        parts = self.action, self.bound.destination
        return [p.model_dump(exclude={"aliases"}, exclude_defaults=True) for p in parts if p]


class ActionRun:
    """One call, with what the stages so far have found out about it."""

    arguments: dict[str, Any]
    """Set by validation: as they were sent, but repaired, and without the ignored ones."""
    audited: dict[str, Any] | None = None
    """Set by validation, for the audit trail: with defaults, and with secrets masked."""
    approval: ApprovalState = "none"
    approver: str | None = None
    """Who decided on the signed-in page."""
    decided: WaitingRequest | None = None
    """The request in the store whose approval this call has taken."""
    ticket: str | None = None
    """The store's ticket for the approval that came with the call. It has yet to be spent."""
    write: Write | None = None
    thread: "threading.Lock | None" = None
    values = 1
    """Set by validation: how many values the arguments hold."""
    costly = False
    """Set by validation: whether work on the arguments would hold up the event loop."""
    _filled: dict[str, Any] | None = None
    _fingerprint: str | None = None
    _input: Any = None
    _context: Context | None = None

    def __init__(self, served: ServedAction, call: Call) -> None:
        self.served, self.call = served, call
        self.owner = served.state.owners.of(call.caller, call.address)
        call.caller = self.owner.caller
        self.caller = None if served.action.public else call.caller
        """Who hooks, handlers and placeholders are told is calling."""
        self.secrets = Secrets(served.state.secrets)
        """Validation adds the secret arguments, and a binding the credentials that it obtains."""
        self.accepted_writes: list[str] = []

    @cached_property
    def id(self) -> str:
        return secrets.token_hex(12)

    @property
    def effect(self) -> Effect:
        return self.call.effect

    @effect.setter
    def effect(self, effect: Effect) -> None:
        self.call.effect = effect

    @property
    def token(self) -> str | None:
        return self.call.token

    def invoke_hook(self, hook: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        """Run a function of the user's other than the handler, whose threads may all be stuck."""
        return invoke(hook, *arguments, threads=self.served.hook_threads, owner=self.owner.name)

    def check_result(self, result: Any) -> None:
        self.served.shapes.success(result, self.effect, self.secrets)

    def runs_in_thread(self, running: threading.Lock) -> None:
        self.thread = running
        if self.write is not None:
            self.write.thread = running

    # On Python 3.11 all instances share a `cached_property`'s lock, and these can take long.
    @property
    def filled(self) -> dict[str, Any]:
        """The arguments with their defaults, as JSON."""
        if self._filled is None:
            self._filled = self.served.shapes.with_defaults(self.arguments)
        return self._filled

    @property
    def fingerprint(self) -> str:
        """A digest of what an approval covers: the caller, the arguments and the contract."""
        if self._fingerprint is None:
            served, state = self.served, self.served.state
            server = state.contract.server.name
            parts = [server, self.owner.identity, served.name, served.digest, self.filled]
            self._fingerprint = state.store.seal("approval").fingerprint(parts)
        return self._fingerprint

    @property
    def input(self) -> Any:
        """The arguments as the handler's type."""
        if self._input is None:
            self._input = self.served.shapes.typed(self.arguments)
        return self._input

    @property
    def context(self) -> Context:
        """The handler's `ctx`."""
        if self._context is None:
            self._context = self._new_context()
        return self._context

    def _new_context(self) -> Context:
        # It must not refer to this run: a cycle would hold the input until the next collection.
        served, call = self.served, self.call
        state = served.state
        parts: dict[str, Any] = {"settings": state.settings}
        parts["_ask"] = partial(_ask, call.ask_user, self.secrets)
        if call.progress is not None:
            parts["_progress"] = partial(_progress, call.progress, self.secrets)
        for binding in state.bindings.values():
            parts |= binding.context_fields(served.action, self)
        services = state.lifespan.services
        if self.caller is None:
            return Context(services, call.client, **parts)
        return CallerContext(services, call.client, caller=self.caller, **parts)

    @contextmanager
    def using(self, services: Any) -> Iterator[None]:
        """Give the handler a `ctx` with these services, and leave the hook's `ctx` as it is."""
        shared = self.context
        own = self._context = replace(shared, services=services)
        try:
            yield
        except asyncio.CancelledError:
            own.cancelled = True
            raise
        finally:
            self._context = shared

    def cancel(self) -> None:
        """Set `ctx.cancelled`, if any function of the user's was given a `ctx`."""
        if self._context is not None:
            self._context.cancelled = True

    async def process_input(self, work: Callable[[], T]) -> T:
        """Do work on the arguments: off the event loop if they are costly, and else at once."""
        if not self.costly:
            return work()
        return await self.served.state.costly_inputs.run(self.owner.name, self.values, work)


async def _progress(
    report: Progress, hidden: Secrets, done: float, total: float | None, message: str | None
) -> None:
    await report(done, total, message and hidden.redact(message))


async def _ask(ask_user: AskUser | None, hidden: Secrets, message: str, form: Any) -> Any:
    if ask_user is None:
        raise Refusal("This action asks questions, so it needs an MCP client with tasks.")
    return await ask_user(hidden.redact(message), form)


Step: TypeAlias = Callable[[ActionRun], Awaitable[Outcome]]
"""The remaining stages of a call, as one function."""

Stage: TypeAlias = Callable[[ServedAction, Step], Step]
"""Middleware: wraps the next step, or returns it unchanged if the action does not need it."""
