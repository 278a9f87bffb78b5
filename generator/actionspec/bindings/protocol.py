"""The interface between the pipeline and each kind of binding."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from ..context import Caller, Context
from ..contract import Action, Contract
from ..contract.frozen import Frozen
from ..contract.placeholders import Values
from ..errors import ActionError, BuiltInError, Effect
from ..hooks import Hooks
from ..owners import Owner
from ..redaction import Secrets

Function: TypeAlias = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class ActionCode:
    """What a generated package has for an action: its types, and its handler's functions if any.

    `needs_approval` and `question` look their function up when it is needed, so that a handler's
    file that lacks one still loads, and its calls are asked about.
    """

    input: Any
    success: Any
    handler: Function | None = None
    needs_approval: Callable[[], Function] | None = None
    question: Callable[[], Function] | None = None


class Sealer(Protocol):
    """Authenticated encryption of JSON, for what a caller must neither read nor change."""

    def seal(self, value: Any) -> str: ...

    def unseal(self, text: str) -> Any: ...

    def fingerprint(self, value: Any) -> str: ...


class BindingServer(Protocol):
    """What a binding sees of its server."""

    contract: Contract
    actions: Mapping[str, Action]
    code: Mapping[str, ActionCode]
    errors: Mapping[str, type[ActionError]]
    hooks: Hooks[Any, Any]
    plain_settings: Mapping[str, Any]
    secrets: Secrets
    """Those of its settings."""

    @property
    def services(self) -> Any:
        """What the user's lifespan built. It is there only while calls run."""

    def seal(self, purpose: str) -> Sealer:
        """A seal under the store's secret, which outlives the process if the store does."""


class BindingCall(Protocol):
    """What a binding sees of a call."""

    caller: Caller | None
    """None for a public action. It has its `tenant`."""
    owner: Owner
    secrets: Secrets
    """The pipeline masks these in the outcome and the log. A binding adds those that it obtains."""
    thread: "threading.Lock | None"
    """What `runs_in_thread` was given."""
    effect: Effect
    """UNKNOWN as a write reaches its binding, which changes it as soon as it knows better."""
    accepted_writes: list[str]
    """An upstream's name for each write that it took from `ctx.upstream`."""

    @property
    def filled(self) -> dict[str, Any]:
        """The arguments with their defaults, as JSON."""

    @property
    def input(self) -> Any:
        """The arguments as the generated type."""

    @property
    def context(self) -> Context:
        """A handler's `ctx`."""

    @property
    def token(self) -> str | None:
        """The bearer token that proved `caller`."""

    def check_result(self, result: Any) -> None:
        """Raise what the pipeline would for a result that breaks the contract, before a commit."""

    def runs_in_thread(self, running: threading.Lock) -> None:
        """Make a shutdown wait until this lock is released, even after the call has ended."""


def values_of(server: BindingServer, action: Action, call: BindingCall) -> Values:
    """What an action's placeholders stand for in one call."""
    fields = action.input.get("properties", ())
    return Values(fields, call.filled, server.plain_settings, call.caller)


class BoundAction(ABC):
    """One action, ready to be carried out."""

    own_timeout: float | None = None
    """The seconds within which `run` ends by itself. If None, the pipeline enforces `timeout`."""
    gives_valid_json = False
    """Whether `run` has already held its result, as plain JSON, to the output schema."""
    destination: Frozen | None = None
    """What it connects to, such as an upstream. An approval holds only while that is the same."""

    @abstractmethod
    def check(self, call: BindingCall) -> None:
        """Raise the error of a call that cannot be made, before anyone is asked to approve it."""

    @abstractmethod
    def run(self, call: BindingCall) -> Awaitable[Any]:
        """Carry the call out. The pipeline holds the result to the contract.

        Raises a declared or built-in error, after setting `call.effect` if that is known.
        """


class Binding(ABC):
    """One way to carry actions out. A server makes one of each kind that its contract uses.

    The constructor contacts nothing, and raises ValueError if the settings make it unusable.
    """

    raises: tuple[type[BuiltInError], ...] = ()
    """The built-in errors that it adds to those of any handler, which reach the caller."""

    def __init__(self, server: BindingServer) -> None:
        self.server = server

    def open(self) -> AbstractAsyncContextManager[object]:
        """Hold pools and connections for as long as the server runs. It may be entered again."""
        return nullcontext()

    @abstractmethod
    async def verify(self) -> list[str]:
        """A sentence for each thing that would keep an action from working. It runs none."""

    async def verify_at_start(self) -> list[str]:
        """Those of the same sentences that should keep the server from starting."""
        return []

    @abstractmethod
    def bind(self, name: str) -> BoundAction:
        """Prepare one of this kind's actions. Its first call does this."""

    def probes(self) -> dict[str, Callable[[], Awaitable[object]]]:
        """For `/ready`: by its name in the log, a function for each thing that must answer."""
        return {}

    def wrap(self, name: str, bound: BoundAction) -> BoundAction:
        """Wrap an action of any kind, as a transaction wraps a handler."""
        return bound

    def context_fields(self, action: Action, call: BindingCall) -> dict[str, Any]:
        """What this kind adds to the `ctx` of any action. It must keep no reference to `call`."""
        return {}
