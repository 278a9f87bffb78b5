"""The base of a generated `Client`. Its members are private, since an action can have any name."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from typing_extensions import TypeForm

from ..contract import Action, Contract
from ..contract.results import Results
from ..errors import InvalidInput, declared_in
from ..models import MISSING
from ..models.classes import ActionType, action_key
from ..models.encode import plain_json
from ..pipeline.calls import ApprovalRequest, Ask, Failure, Success
from ..schema.node import SchemaNode

T = TypeVar("T")

Send: TypeAlias = Callable[[str, Action, Any, Ask | None], Awaitable[Success | Failure]]
"""Takes an action's name and contract, JSON arguments, and whom to ask for approval.

Raises ConnectionError if no answer comes.
"""


class Connection(Protocol):
    """A way for a generated `Client` to reach a server."""

    def open(self, *, can_ask: bool) -> AbstractAsyncContextManager[Send]: ...


class BaseClient:
    """Sends a generated client's calls over a connection, and gives their answers their types."""

    _package_folder: Path
    _error_module: ModuleType

    def __init__(
        self,
        connection: Connection,
        *,
        approve: Callable[[ApprovalRequest], Awaitable[bool] | bool] | None = None,
    ) -> None:
        """Use it with `async with`. Without `approve`, a call that needs approval raises."""
        self._connection, self._approve = connection, approve
        self._contract = Contract.from_json((self._package_folder / "contract.json").read_bytes())
        self._results = Results(self._contract, declared_in(self._error_module))
        self._input = cache(lambda action: SchemaNode(self._contract.actions[action].input))
        self._stack = AsyncExitStack()
        self._send: Send | None = None

    async def __aenter__(self) -> Self:
        opening = self._connection.open(can_ask=self._approve is not None)
        self._send = await self._stack.enter_async_context(opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        # An error that went through the SDK's task groups would come out wrapped in a group.
        self._send = None
        await self._stack.aclose()

    async def _call(self, action: str, arguments: Any, returns: TypeForm[T]) -> T:
        if self._send is None:
            raise RuntimeError("the client is not open; use it with `async with`")
        if isinstance(arguments, dict):
            arguments = {key: value for key, value in arguments.items() if value is not MISSING}
        try:
            arguments = plain_json(self._input(action), arguments)
        except ValueError:
            raise InvalidInput.as_a_whole("cannot be written as JSON") from None
        ask = None if self._approve is None else self._ask
        outcome = await self._send(action, self._contract.actions[action], arguments, ask)
        if isinstance(outcome, Failure):
            raise self._results.error(outcome.body)
        typed = ActionType(returns, self._error_module.__package__, action_key("success", action))
        result: T = self._results.success(action, typed, outcome.value)
        return result

    async def _ask(self, request: ApprovalRequest) -> bool:
        assert self._approve is not None
        answer = self._approve(request)
        return (await answer if inspect.isawaitable(answer) else answer) is True
