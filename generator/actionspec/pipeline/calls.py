"""What a surface hands to the pipeline, and what it gets back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias, TypedDict

from .. import jsontext
from ..context import AskUser, Caller, ClientInfo, Progress
from ..errors import ApprovalRequired, BuiltInError, Effect, StillRunning


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for a person's approval. Show them its `message`."""

    action: str
    arguments: Mapping[str, Any] = field(repr=False)
    """As the handler will get them, defaults included, but with secrets masked."""
    message: str
    """The question to show, with the arguments in it."""
    token: str = field(default="", repr=False)
    """Goes back with the answer, and works once. Empty when the answer is given on the spot."""
    sent: Mapping[str, Any] | None = field(default=None, repr=False)
    """The arguments to send again with the answer: without defaults, and with their secrets."""
    question: str | None = field(default=None, repr=False)
    """The first line of `message`, if the action has its own `question`, and always in a hook."""
    url: str | None = field(default=None, repr=False)
    """The page on which it is decided, if it has one."""
    caller: Caller | None = None


@dataclass(frozen=True)
class ApprovalAnswer:
    """The reply to an earlier approval question, with the token that came with it."""

    token: str
    approved: bool


Ask: TypeAlias = Callable[[ApprovalRequest], Awaitable[bool]]


class Unanswered(Exception):
    """What an `Ask` raises if no person answered, as in a host that runs unattended."""


class LocalPage(Protocol):
    """The approval page of a process that runs on its user's own machine."""

    def url(self, id: str) -> str:
        """A secret: it must be in no answer and no log."""

    async def open(self, id: str) -> bool:
        """Show it to the user, once for each request. False if that cannot be done."""


SendLink: TypeAlias = Callable[[ApprovalRequest, bool], Awaitable[bool]]
"""Offers a request's `url` to the user, if the request is new. False if they turn it down.

Like an `Ask`, it may raise Unanswered.
"""


async def approve(request: ApprovalRequest) -> bool:
    """The `ask` of a caller that has said yes beforehand."""
    return True


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval:
    """How a surface gets approval for a call that needs it.

    The surface asks on the spot, or brings the answer to an earlier question, or takes a question
    back to its caller. If it can do none of the three, or if a second person must decide, the
    request waits in the store.
    """

    ask: Ask | None = None
    answer: ApprovalAnswer | None = None
    can_return: bool = False
    repeats: bool = False
    """Once approved, the call will come again as a new one. Rate limits count that one."""
    stricter: Callable[[Any], bool] | None = None
    """Given the typed input: whether to ask even though the contract would not."""
    by_host: bool = False
    """The host asks before it calls, so its call stands for its user's yes."""
    unanswered: bool = False
    """The host has returned an earlier question with no answer."""
    needs_session: bool = False
    """The client could show a form, but this connection cannot carry one to it."""
    local_page: LocalPage | None = None
    send_link: SendLink | None = None


Surface: TypeAlias = Literal["mcp", "rest", "cli", "toolkit", "client"]
ApprovalState: TypeAlias = Literal["none", "asked", "granted", "denied", "host"]


class Admission(TypedDict):
    """What was decided about a call before it went to the background, as JSON."""

    id: str
    approval: ApprovalState
    approver: str | None


class McpRequest(NamedTuple):
    """The MCP request that a call came in, as telemetry reports it."""

    method: str
    id: str | int | None
    revision: str


@dataclass(slots=True)
class Call:
    """One request to run an action, with all that its surface knows about who sent it."""

    action: str
    arguments: Any = field(repr=False)
    caller: Caller | None = None
    address: str | None = None
    """Where a call over the network came from; the rate limit of the signed-out counts by it."""
    client: ClientInfo | None = None
    progress: Progress | None = None
    trace: Mapping[str, Any] | None = field(default=None, repr=False)
    """W3C trace context, under its own keys, such as `traceparent`."""
    approval: Approval = Approval()
    surface: Surface = "client"
    token: str | None = field(default=None, repr=False)
    """The bearer token that proved `caller`, for an upstream that exchanges it."""
    effect: Effect = Effect.NOT_STARTED
    """What the call has done so far, if it is a write."""
    background: "Callable[[Call], Awaitable[Queued | Failure]] | None" = None
    """Takes the call once it is admitted, in place of running it."""
    admission: Admission | None = None
    """Set for `background`, which gives it back to `Server.run_admitted`."""
    keyed: bool = False
    """Set once it holds an idempotency key, through which other calls share its outcome."""
    ask_user: AskUser | None = None
    """What `ctx.ask` calls."""
    request: McpRequest | None = None


@dataclass(slots=True)
class Success:
    """The action ran and gave a result."""

    value: Any
    """Plain JSON that fits the action's output."""
    text: str
    media: str | list[str | None] | None = None
    """Under `success: any`, whether the value, or each of its items, is an image, audio or file."""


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


@dataclass(slots=True)
class Queued:
    """The call was accepted, and goes on in the background as this task."""

    task_id: str


Outcome: TypeAlias = Success | Failure | Pending | Queued


def as_failure(outcome: Failure | Pending | Queued) -> Failure:
    """What a surface reports when it has no other way to say that a call waits or goes on."""
    if isinstance(outcome, Pending):
        return Failure.of(ApprovalRequired(outcome.request.question))
    return Failure.of(StillRunning(outcome.task_id)) if isinstance(outcome, Queued) else outcome


class Refused(Exception):
    """Ends a call early, with what the caller is to be told."""

    def __init__(self, reason: BuiltInError | Pending) -> None:
        self.outcome = reason if isinstance(reason, Pending) else Failure.of(reason)
