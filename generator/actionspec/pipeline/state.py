"""What all the calls of one server share, and how it is opened and closed."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from ..context import Caller
from ..contract import Action, Contract
from ..contract.access import access_error
from ..errors import ActionError
from ..models.decode import decoder
from ..schema.node import SchemaNode
from ..schema.redact import redact_fields, secret_texts
from .audit import AuditTrail
from .costly_inputs import CostlyInputs
from .hooks import Hooks
from .in_flight import DRAIN_SECONDS, Capacity, Writes
from .invoke import Threads, invoke
from .lifespan import SharedLifespan
from .shapes import ErrorShape
from .store import Store

if TYPE_CHECKING:
    from ..bindings.http import Upstreams


@dataclass(kw_only=True, repr=False)
class ServerState:
    """The parts of a server that the stages of its calls use."""

    contract: Contract
    actions: Mapping[str, Action]
    """Those that are served."""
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

    def __post_init__(self) -> None:
        self.writes = Writes()
        self.costly_inputs = CostlyInputs()
        self.lifespan = SharedLifespan(self._open)
        self.upstreams = self._connect_upstreams() if self.contract.upstreams else None
        self.error_shape = cache(lambda name: ErrorShape(name, self.contract.errors[name]))

    def lists(self, name: str, caller: Caller | None) -> bool:
        """Whether this action is served, and `listTools` lets this caller be told of it."""
        if name not in self.actions:
            return False
        everything = self.contract.server.list_tools == "all"
        return everything or access_error(self.actions[name], caller) is None

    @cached_property
    def settings(self) -> Any:
        """The settings as their generated model, or None if the contract has none."""
        if self.contract.settings is None:
            return None
        return decoder(SchemaNode(self.contract.settings), self.settings_type)(self.plain_settings)

    @cached_property
    def secrets(self) -> set[str]:
        """The texts of the secret settings."""
        return secret_texts(SchemaNode(self.contract.settings or {}), self.plain_settings)

    @cached_property
    def redacted_settings(self) -> dict[str, Any]:
        return dict(redact_fields(SchemaNode(self.contract.settings or {}), self.plain_settings))

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.store.close)
            await self.store.check()
            if self.audit is not None:
                self.audit.check()
            if self.upstreams is not None:
                stack.push_async_callback(self.upstreams.aclose)
            services = self.given_services
            if services is None:
                services = await stack.enter_async_context(self._user_lifespan())
            yield services
            await self.writes.drain(DRAIN_SECONDS)

    def _user_lifespan(self) -> AbstractAsyncContextManager[Any]:
        lifespan: Callable[..., AbstractAsyncContextManager[Any]] = self.hooks.lifespan
        first = next(iter(inspect.signature(lifespan).parameters.values()), None)
        # With no settings to pass, a parameter keeps the default that its author gave it.
        if first is None or (self.contract.settings is None and not _is_required(first)):
            return lifespan()
        return lifespan(self.settings)

    def _connect_upstreams(self) -> "Upstreams":
        from ..bindings.http import Upstreams

        if (hook := self.hooks.credentials) is None:
            return Upstreams(self.contract, self.plain_settings, None)
        threads = Threads("the `credentials` hook")

        async def credentials(upstream: str, caller: Caller | None) -> Any:
            return await invoke(hook, upstream, caller, self.lifespan.services, threads=threads)

        return Upstreams(self.contract, self.plain_settings, credentials)


def _is_required(parameter: inspect.Parameter) -> bool:
    positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    return positional and parameter.default is parameter.empty
