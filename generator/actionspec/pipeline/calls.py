"""What a surface hands to the pipeline, and what it gets back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from .. import jsontext
from ..context import Caller, ClientInfo, Progress
from ..contract import Action
from ..errors import BuiltInError


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for a yes."""

    action: str
    arguments: Mapping[str, Any]
    """As the handler will get them, defaults included."""
    message: str
    """The question to show, with the arguments in it."""
    token: str = ""
    """Goes back with the answer, and works once. Empty when the answer is given on the spot."""
    sent: Mapping[str, Any] | None = field(default=None, repr=False)
    """The arguments before defaults were filled, which may fit another member of a union."""

    @classmethod
    def about(cls, server: str, name: str, action: Action, arguments: dict[str, Any]) -> Self:
        purpose = action.title or action.description.partition("\n")[0]
        message = f"Allow {server} to run {name}?\n{purpose}\n\nArguments:\n"
        return cls(name, arguments, message + jsontext.shown(arguments))


@dataclass(frozen=True)
class Answer:
    token: str
    approved: bool


Ask: TypeAlias = Callable[[ApprovalRequest], Awaitable[bool]]


async def approve(request: ApprovalRequest) -> bool:
    """The `ask` of a caller that has said yes beforehand."""
    return True


@dataclass(slots=True)
class Call:
    action: str
    arguments: Any
    caller: Caller | None = None
    address: str | None = None
    """Where a call over the network came from; the rate limit of the signed-out counts by it."""
    client: ClientInfo | None = None
    progress: Progress | None = None
    trace: Mapping[str, Any] | None = None
    """W3C trace context, under its own keys, such as `traceparent`."""

    # A call that needs approval is asked on the spot, or brings the answer to an earlier
    # question, or gets a question to bring back. With none of the three it is refused.
    ask: Ask | None = None
    answer: Answer | None = None
    can_return: bool = False
    repeats: bool = False
    """Once approved, it will come again as a new call. That is the one to count."""
    stricter: Callable[[Any], bool] | None = None
    """Given the typed input: whether to ask even though the contract would not."""


@dataclass(slots=True)
class Success:
    value: Any
    """Plain JSON that fits the action's output."""
    text: str


@dataclass(slots=True)
class Failure:
    body: dict[str, Any]
    status: int = 0
    """For REST. A client that got the failure over MCP does not know it."""
    approval: ApprovalRequest | None = None
    """The question, when the caller can come back with an answer."""

    @classmethod
    def of(cls, error: BuiltInError, approval: ApprovalRequest | None = None) -> Self:
        return cls(jsontext.plain(error.body()), error.status, approval)

    @property
    def tag(self) -> str:
        return str(self.body["_tag"])

    @property
    def text(self) -> str:
        return jsontext.dumps(self.body)


Outcome: TypeAlias = Success | Failure


class Refused(Exception):
    """Ends a call early, with what the caller is to be told."""

    def __init__(self, error: BuiltInError, approval: ApprovalRequest | None = None) -> None:
        self.failure = Failure.of(error, approval)
