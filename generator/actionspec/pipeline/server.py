"""authenticate → validate input → authorize → rate limit → approve → handler → validate output"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Any, Generic

import anyio
from typing_extensions import TypeVar

from ..context import Caller, CallerContext, Context
from ..contract import Action, Contract, no_such_action
from ..errors import (
    ActionError,
    BuiltInError,
    Forbidden,
    RateLimited,
    Refusal,
    Timeout,
    Unauthenticated,
    Unimplemented,
)
from .approval import Approvals
from .bindings import Binding, Hooks
from .calls import Call, Failure, Outcome, Refused
from .invoke import invoke
from .lifespan import SharedLifespan
from .shapes import ActionShapes, ErrorShape, Misfit
from .store import Store
from .telemetry import internal_error, log, observed

S = TypeVar("S", default=Any)

_ANY_HANDLER_MAY_RAISE = (Refusal, Forbidden, RateLimited, Unimplemented)


def turned_away(action: Action, caller: Caller | None) -> Unauthenticated | Forbidden | None:
    """What the action's `caller` line says to this caller, unless it is yes."""
    if action.public:
        return None
    if caller is None:
        return Unauthenticated(scopes=action.scopes)
    if not caller.scopes.issuperset(action.scopes):
        return Forbidden("The caller lacks a scope that this action needs.", scopes=action.scopes)
    return None


class Server(Generic[S]):
    """A contract with its handlers. Make one with a generated package's `create_server`."""

    def __init__(
        self,
        contract: Contract,
        hooks: Hooks[S],
        bindings: Mapping[str, Binding],
        errors: Mapping[str, type[ActionError]],
        *,
        folder: Path,
        names: Sequence[str],
        services: S | None,
        store: Store,
        approval_seconds: int,
    ) -> None:
        self.contract = contract
        self.actions = {name: contract.actions[name] for name in names}
        """The actions that this server serves."""
        self.hooks = hooks
        self.bindings = dict(bindings)
        self.errors = dict(errors)
        self.folder = folder
        self.store = store
        self.approvals = Approvals(contract.server.name, store, approval_seconds)
        self._lifespan = SharedLifespan(
            hooks.lifespan if services is None else lambda: nullcontext(services)
        )
        self._shapes: dict[str, ActionShapes] = {}
        self._error_shapes = {
            name: ErrorShape(name, declared, self.actions)
            for name, declared in contract.errors.items()
        }

    def running(self) -> AbstractAsyncContextManager[S]:
        """Keep the services open. However many surfaces enter this, they are built once."""
        return self._lifespan.use()

    @property
    def services(self) -> S:
        return self._lifespan.services

    @property
    def has_services(self) -> bool:
        """False before `running` is entered, and once the lifespan has ended."""
        return self._lifespan.is_open

    async def call(self, call: Call) -> Outcome:
        """Failures are returned. Only cancellation is raised."""
        if call.action not in self.actions:
            return Failure(Refusal(no_such_action(call.action, self.actions)).body(), 404)
        # An embedder's mistake is not an error for the caller to read.
        self._lifespan.require_user()
        return await observed(call, self._outcome)

    async def _outcome(self, call: Call) -> Outcome:
        try:
            return await self._stages(call)
        except Refused as refused:
            return refused.outcome
        except Misfit as misfit:
            return Failure.of(internal_error(f"in {call.action}, {misfit}"))
        except Exception as error:  # noqa: BLE001
            return Failure.of(internal_error(f"{call.action} failed", error))

    async def _stages(self, call: Call) -> Outcome:
        action, binding = self.actions[call.action], self.bindings[call.action]
        if refusal := turned_away(action, call.caller):
            raise Refused(refusal)

        shapes = self._shapes_of(call.action)
        arguments = shapes.accept(call.arguments)
        typed = shapes.typed(arguments)
        context: Context[S] = (
            Context(self.services, call.client, _progress=call.progress)
            if action.public or call.caller is None
            else CallerContext(
                self.services, call.client, _progress=call.progress, caller=call.caller
            )
        )

        if self.hooks.authorize is not None:
            try:
                await self._authorize(self.hooks.authorize, call, action, typed)
            except ActionError as error:
                return self._raised(call.action, error)

        if call.approval.answer is not None:
            # The call was counted when it was asked. Even if it would not be asked now, a no
            # still stops it and a yes still works once.
            await self.approvals.redeem(call, call.approval.answer, shapes.with_defaults(arguments))
        else:
            if action.rate_limit is not None and not call.approval.repeats:
                await self._count(call, action.rate_limit)
            if await _needs_approval(call, action, binding, typed, context):
                await self.approvals.ask(call, action, arguments, shapes.with_defaults(arguments))
            if action.rate_limit is not None and call.approval.repeats:
                await self._count(call, action.rate_limit)

        try:
            return shapes.success(await _handle(action, binding, typed, context))
        except ActionError as error:
            return self._raised(call.action, error)

    def _shapes_of(self, name: str) -> ActionShapes:
        if name not in self._shapes:
            ignored = frozenset(self.contract.server.ignore_arguments)
            self._shapes[name] = ActionShapes(
                self.actions[name], self.bindings[name].input, ignored
            )
        return self._shapes[name]

    async def _authorize(
        self, hook: Callable[..., Any], call: Call, action: Action, typed: Any
    ) -> None:
        caller = None if action.public else call.caller
        verdict = await invoke(hook, caller, call.action, typed, self.services)
        if verdict is False:
            raise Refused(Forbidden())
        if verdict is not True:
            raise Misfit("the `authorize` hook must return True or False")

    async def _count(self, call: Call, rate: str) -> None:
        who = f"caller {call.caller.id}" if call.caller else f"address {call.address}"
        key = self.contract.server.name, call.action, hashlib.sha256(who.encode()).hexdigest()
        if (wait := await self.store.hit(rate, *key)) is not None:
            raise Refused(RateLimited(wait))

    def _raised(self, name: str, error: ActionError) -> Failure:
        for listed in self.actions[name].errors:
            if isinstance(error, self.errors[listed]):
                return self._error_shapes[listed].failure(error, self.errors[listed])
        # What another server told the handler is about that call, and not for this caller.
        if isinstance(error, _ANY_HANDLER_MAY_RAISE) and not error._received:
            return Failure.of(error)
        tag = getattr(error, "_tag", type(error).__name__)
        advice = f"to send it, add `{tag}` to the `errors` of {name} in the spec and build again"
        if isinstance(error, BuiltInError):
            advice = "catch it, and raise a declared error or a Refusal"
        problem = f"{name} raised {tag}, which it does not list; {advice}"
        return Failure.of(internal_error(problem, error))


async def _needs_approval(
    call: Call, action: Action, binding: Binding, typed: Any, context: Context[Any]
) -> bool:
    if action.approval == "always":
        return True
    try:
        if call.approval.stricter is not None and call.approval.stricter(typed):
            return True
        if action.approval == "never":
            return False
        assert binding.needs_approval is not None
        return await invoke(binding.needs_approval(), typed, context) is not False
    except Exception:  # noqa: BLE001
        log.warning("cannot tell whether %s needs approval, so asking", call.action, exc_info=True)
        return True


async def _handle(action: Action, binding: Binding, typed: Any, context: Context[Any]) -> Any:
    try:
        if action.timeout is None:
            return await invoke(binding.handler, typed, context)
        with anyio.move_on_after(action.timeout):
            return await invoke(binding.handler, typed, context)
    except anyio.get_cancelled_exc_class():
        context.cancelled = True
        raise
    context.cancelled = True
    raise Refused(Timeout())
