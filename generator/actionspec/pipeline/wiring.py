"""The typed seam through which a generated `server.py` binds handlers, so that mypy checks them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from typing_extensions import TypeForm

from ..context import CallerContext, Context
from ..contract import Contract
from ..errors import declared_in
from .bindings import Binding, Eventually, Hooks
from .server import Server
from .store import Store

__all__ = ["Hooks", "Wiring"]

S = TypeVar("S")
C = TypeVar("C")
Input = TypeVar("Input")
Result = TypeVar("Result")


class Slot(Generic[Input, Result, C]):
    """Binding in a second step keeps mypy from widening the types until any handler fits."""

    def __init__(self, bindings: dict[str, Binding], name: str, input: Any, success: Any) -> None:
        self._bindings, self._name, self._types = bindings, name, (input, success)

    def bind(
        self,
        handler: Callable[[Input, C], Eventually[Result]],
        needs_approval: Callable[[], Callable[[Input, C], Eventually[bool]]] | None = None,
    ) -> None:
        self._bindings[self._name] = Binding(*self._types, handler, needs_approval)


class Wiring(Generic[S]):
    def __init__(self, folder: Path, hooks: Hooks[S], errors: ModuleType) -> None:
        self._folder = folder
        self._hooks = hooks
        self._errors = declared_in(errors)
        self._bindings: dict[str, Binding] = {}

    def public(
        self, name: str, input: TypeForm[Input], success: TypeForm[Result]
    ) -> Slot[Input, Result, Context[S]]:
        return Slot(self._bindings, name, input, success)

    def protected(
        self, name: str, input: TypeForm[Input], success: TypeForm[Result]
    ) -> Slot[Input, Result, CallerContext[S]]:
        return Slot(self._bindings, name, input, success)

    def create_server(
        self,
        *,
        actions: Iterable[str] | None = None,
        read_only: bool = False,
        services: S | None = None,
        store: str | None = None,
        approval_seconds: int = 600,
    ) -> Server[S]:
        """A server that shares nothing with any other.

        Args:
            actions: Serve only these.
            read_only: Serve only the read-only ones.
            services: Stands in for what `lifespan` would build.
            store: A Redis URL through which replicas share approvals and rate limits.
            approval_seconds: How long a question can be answered.
        """
        contract = Contract.from_json((self._folder / "contract.json").read_bytes())
        bound = self._bindings.keys() | self._errors.keys()
        if contract.actions.keys() | contract.errors.keys() != bound:
            raise ValueError("contract.json and server.py come from different builds; build again")
        if not (names := contract.select(actions, read_only=read_only)):
            raise ValueError(f"this leaves no {'read-only ' * read_only}action to serve")
        return Server(
            contract,
            self._hooks,
            self._bindings,
            self._errors,
            folder=self._folder,
            names=names,
            services=services,
            store=Store(store),
            approval_seconds=approval_seconds,
        )
