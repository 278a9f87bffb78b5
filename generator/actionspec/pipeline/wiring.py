"""The typed API with which a generated `server.py` registers handlers, so that mypy checks them."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Generic

from typing_extensions import TypeForm, TypeVar

from ..bindings.protocol import ActionCode
from ..context import CallerContext, Context
from ..contract import Contract, digest
from ..errors import declared_in
from ..hooks import Hooks, MaybeAwaitable
from ..models.classes import ActionType, action_key
from ..models.settings import load_settings
from .approvals import APPROVAL_SECONDS, WAIT_SECONDS
from .audit import AuditSink, AuditTrail
from .in_flight import MAX_CALLS, Capacity
from .server import Server
from .state import ServerState
from .store import create_store

S = TypeVar("S")
C = TypeVar("C")
Input = TypeVar("Input")
Result = TypeVar("Result")
Settings = TypeVar("Settings", default=Any)
_Types = tuple[ActionType, ActionType]


class HandlerSlot(Generic[Input, Result, C]):
    """An action that waits for its handler.

    Binding in a second step keeps mypy from widening the types until any handler fits.
    """

    def __init__(self, code: dict[str, ActionCode], name: str, types: _Types) -> None:
        self._code, self._name, self._types = code, name, types

    def bind(
        self,
        handler: Callable[[Input, C], MaybeAwaitable[Result]],
        needs_approval: Callable[[], Callable[[Input, C], MaybeAwaitable[bool]]] | None = None,
        question: Callable[[], Callable[[Input, C], MaybeAwaitable[str]]] | None = None,
    ) -> None:
        self._code[self._name] = ActionCode(*self._types, handler, needs_approval, question)


class Wiring(Generic[S, Settings]):
    """What a generated `server.py` fills with hooks and handlers, and makes servers from.

    `digest` is that of the `contract.json` of the same build, and `settings` the settings' model.
    """

    def __init__(
        self,
        folder: Path,
        hooks: Hooks[S, Settings],
        errors: ModuleType,
        *,
        digest: str | None = None,
        settings: Any = None,
    ) -> None:
        self._folder, self._hooks, self._digest = folder, hooks, digest
        self._settings_type = settings
        self._errors = declared_in(errors)
        self._package = errors.__package__
        self._code: dict[str, ActionCode] = {}

    def public(
        self, name: str, input: TypeForm[Input], success: TypeForm[Result]
    ) -> HandlerSlot[Input, Result, Context[S, Settings]]:
        return HandlerSlot(self._code, name, self._types(name, input, success))

    def protected(
        self, name: str, input: TypeForm[Input], success: TypeForm[Result]
    ) -> HandlerSlot[Input, Result, CallerContext[S, Settings]]:
        return HandlerSlot(self._code, name, self._types(name, input, success))

    def declared(self, name: str, input: Any, success: Any) -> None:
        """Serve an action that has no handler, since the contract says how it is carried out."""
        self._code[name] = ActionCode(*self._types(name, input, success))

    def _types(self, name: str, input: Any, success: Any) -> _Types:
        return (
            ActionType(input, self._package, action_key("input", name)),
            ActionType(success, self._package, action_key("success", name)),
        )

    def create_server(
        self,
        *,
        actions: Iterable[str] | None = None,
        read_only: bool = False,
        services: S | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        store: str | os.PathLike[str] | None = None,
        trust_store: bool = False,
        audit: AuditSink | str | os.PathLike[str] | None = None,
        search: bool | None = None,
        approval_seconds: int = APPROVAL_SECONDS,
        wait_seconds: float = WAIT_SECONDS,
        max_calls: int = MAX_CALLS,
    ) -> Server[S]:
        """A server that shares nothing with any other.

        Args:
            actions: Serve only these.
            read_only: Serve only the read-only ones.
            services: Stands in for what `lifespan` would build.
            settings: All of them as their model, or some by name. The environment gives the rest.
            store: A SQLite file or a Redis URL, in place of memory, for keys, limits and tasks.
            trust_store: Take a Redis whose durability cannot be seen.
            audit: A function that is given each audit record, or a file to append them to.
            search: False lists the actions although the spec says `search: true`.
            approval_seconds: How long a question can be answered.
            wait_seconds: How long a call waits for a decision on the approval page, or for a task.
            max_calls: How many calls may be in flight.
        """
        text = (self._folder / "contract.json").read_bytes()
        if (found := digest(text)) != self._digest:
            raise ValueError(
                f"contract.json and server.py in {self._folder} are not from one build of this "
                "release of actionspec; run `codegen build`"
            )
        contract = Contract.from_json(text)
        if not (names := contract.select(actions, read_only=read_only)):
            raise ValueError(f"this leaves no {'read-only ' if read_only else ''}action to serve")
        state = ServerState(
            package=self._package,
            contract=contract,
            digest=found,
            actions={name: contract.actions[name] for name in names},
            code=dict(self._code),
            errors=self._errors,
            hooks=self._hooks,
            given_services=services,
            settings_type=self._settings_type,
            plain_settings=self._load_settings(contract, settings),
            store=create_store(store, [contract.actions[n] for n in names], trusted=trust_store),
            audit=None if audit is None else AuditTrail(audit, found),
            capacity=Capacity(max_calls),
            approval_seconds=approval_seconds,
            wait_seconds=wait_seconds,
        )
        search = contract.server.search and search is not False
        return Server(state, folder=self._folder, search=search)

    def _load_settings(self, contract: Contract, given: Any) -> Any:
        if contract.settings is not None:
            return load_settings(contract.settings, given, self._folder.name)
        if given:
            raise ValueError("this server's spec has no `settings`")
        return {}
