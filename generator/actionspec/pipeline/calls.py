"""What a surface hands to the pipeline, and what it gets back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

from ..context import Caller, ClientInfo, Progress
from ..contract import Action
from ..errors import ApprovalRequired, BuiltInError
from ..text import jsontext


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    """How a surface gets approval for a call that needs it.

    The surface asks on the spot, or brings the answer to an earlier question, or takes a question
    back to its caller. If it can do none of the three, the call is refused.
    """

    ask: Ask | None = None
    answer: Answer | None = None
    can_return: bool = False
    repeats: bool = False
    """Once approved, the call will come again as a new one. Rate limits count that one."""
    stricter: Callable[[Any], bool] | None = None
    """Given the typed input: whether to ask even though the contract would not."""


Surface: TypeAlias = Literal["mcp", "rest", "cli", "toolkit", "client"]


@dataclass(slots=True)
class Call:
    """One request to run an action, with all that its surface knows about who sent it."""

    action: str
    arguments: Any
    caller: Caller | None = None
    address: str | None = None
    """Where a call over the network came from; the rate limit of the signed-out counts by it."""
    client: ClientInfo | None = None
    progress: Progress | None = None
    trace: Mapping[str, Any] | None = None
    """W3C trace context, under its own keys, such as `traceparent`."""
    approval: Approval = Approval()
    surface: Surface = "client"
    token: str | None = field(default=None, repr=False)
    """The bearer token that proved `caller`, for an upstream that exchanges it."""


@dataclass(slots=True)
class Success:
    """The action ran and gave a result."""

    value: Any
    """Plain JSON that fits the action's output."""
    text: str


@dataclass(slots=True)
class Failure:
    """The call ended with an error that its caller may read."""

    body: dict[str, Any]
    status: int = 0
    """For REST. A client that got the failure over MCP does not know it."""

    @classmethod
    def of(cls, error: BuiltInError) -> Self:
        return cls(jsontext.plain(error.body()), error.status)

    @property
    def tag(self) -> str:
        return str(self.body["_tag"])

    @property
    def text(self) -> str:
        return jsontext.dumps(self.body)


@dataclass(slots=True)
class Pending:
    """The action has not run. It will if the call comes again with a yes to this question."""

    request: ApprovalRequest

    @property
    def failure(self) -> Failure:
        """What a surface reports when it has no other way to say that a call waits."""
        return Failure.of(ApprovalRequired())


Outcome: TypeAlias = Success | Failure | Pending


class Refused(Exception):
    """Ends a call early, with what the caller is to be told."""

    def __init__(self, reason: BuiltInError | Pending) -> None:
        self.outcome = reason if isinstance(reason, Pending) else Failure.of(reason)
