"""What all the calls of one server share, and how it is opened and closed."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from .. import jsontext
from ..bindings import bindings_of
from ..bindings.protocol import ActionCode
from ..context import Caller
from ..contract import Action, Contract
from ..contract.access import access_error
from ..errors import ActionError
from ..hooks import Hooks
from ..logs import watch
from ..models.decode import decoder
from ..owners import Owners
from ..redaction import Secrets
from ..schema.node import SchemaNode
from ..schema.redact import redact_fields, secret_texts
from .approvals import Approvals
from .audit import AuditTrail
from .costly_inputs import CostlyInputs
from .in_flight import DRAIN_SECONDS, Capacity, Writes
from .lifespan import SharedLifespan
from .shapes import ErrorShape
from .store import Seal, Store

if TYPE_CHECKING:
    from .store.task_records import TaskRecords


@dataclass(kw_only=True, repr=False)
class ServerState:
    """The parts of a server that the stages of its calls use."""

    package: str | None
    """The generated package's import name."""
    contract: Contract
    digest: str
    """Of the contract's text."""
    actions: Mapping[str, Action]
    """Those that are served."""
    code: Mapping[str, ActionCode]
    errors: Mapping[str, type[ActionError]]
    hooks: Hooks[Any, Any]
    given_services: Any
    settings_type: Any
    plain_settings: Mapping[str, Any]
    """The settings as JSON, with their secrets."""
    store: Store
    audit: AuditTrail | None
    capacity: Capacity
    approval_seconds: int
    wait_seconds: float

    def __post_init__(self) -> None:
        self.owners = Owners(self.contract)
        self.store.deployment = jsontext.canonical([self.contract.server.name, self.plain_settings])
        self.unstored: set[asyncio.Task[None]] = set()
        """Attempts to keep the outcomes of calls that ended while the store was down."""
        self.secrets = Secrets()
        for text in secret_texts(SchemaNode(self.contract.settings or {}), self.plain_settings):
            self.secrets.add_credential(text)
        if self.secrets.all.texts:
            watch(self.secrets)
        self.approvals = Approvals(self.store, self.contract.server.name)
        self.writes = Writes()
        self.costly_inputs = CostlyInputs()
        self.lifespan = SharedLifespan(self._open)
        self.bindings = bindings_of(self)
        self.error_shape = cache(lambda name: ErrorShape(name, self.contract.errors[name]))

    @property
    def services(self) -> Any:
        return self.lifespan.services

    def seal(self, purpose: str) -> Seal:
        return self.store.seal(purpose)

    async def check(self) -> list[str]:
        """Open all that a start would, and give what each binding finds wrong."""
        async with self._open(is_start=False):
            return [problem for each in self.bindings.values() for problem in await each.verify()]

    def lists(self, name: str, caller: Caller | None) -> bool:
        """Whether this action is served, and `listTools` lets this caller be told of it."""
        if name not in self.actions:
            return False
        everything = self.contract.server.list_tools == "all"
        return everything or access_error(self.actions[name], caller) is None

    @cached_property
    def deployment(self) -> str:
        """Tells this server's requests from those of one with other settings, and shows none."""
        return self.store.seal("approval").fingerprint("deployment")

    @cached_property
    def tasks(self) -> "TaskRecords":
        from .store.task_records import TaskRecords

        return TaskRecords(self.store, self.digest)

    @cached_property
    def settings(self) -> Any:
        """The settings as their generated model, or None if the contract has none."""
        if self.contract.settings is None:
            return None
        return decoder(SchemaNode(self.contract.settings), self.settings_type)(self.plain_settings)

    @cached_property
    def redacted_settings(self) -> dict[str, Any]:
        return dict(redact_fields(SchemaNode(self.contract.settings or {}), self.plain_settings))

    @asynccontextmanager
    async def _open(self, *, is_start: bool = True) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close_store)
            await self.store.check()
            if self.audit is not None:
                self.audit.check()
            for binding in self.bindings.values():
                await stack.enter_async_context(binding.open())
            services = self.given_services
            if services is None:
                services = await stack.enter_async_context(self._user_lifespan())
            # This follows the user's lifespan, which may migrate a database.
            for binding in self.bindings.values() if is_start else ():
                if problems := await binding.verify_at_start():
                    raise ValueError("\n".join(problems))
            yield services
            await self.writes.drain(DRAIN_SECONDS)

    async def _close_store(self) -> None:
        if self.unstored:
            _, failed = await asyncio.wait(self.unstored, timeout=1)
            for attempt in failed:
                attempt.cancel()
        await self.store.close()

    def _user_lifespan(self) -> AbstractAsyncContextManager[Any]:
        lifespan: Callable[..., AbstractAsyncContextManager[Any]] = self.hooks.lifespan
        first = next(iter(inspect.signature(lifespan).parameters.values()), None)
        # With no settings to pass, a parameter keeps the default that its author gave it.
        if first is None or (self.contract.settings is None and not _is_required(first)):
            return lifespan()
        return lifespan(self.settings)


def _is_required(parameter: inspect.Parameter) -> bool:
    positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    return positional and parameter.default is parameter.empty
