"""What a way to reach a server provides, and the way that needs no wire."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol, TypeAlias

from .. import jsontext
from ..context import Caller
from ..contract import Action
from ..errors import InvalidInput
from ..models.decode import decoder
from ..pipeline.calls import (
    Approval,
    ApprovalAnswer,
    ApprovalRequest,
    Ask,
    Call,
    Failure,
    Pending,
    Success,
    Surface,
    approve,
)
from ..pipeline.server import Server
from ..schema.node import SchemaNode
from ..schema.redact import redact_fields
from ..schema.repair import repaired
from .bearer import authorization, may_use_proxy

Send: TypeAlias = Callable[[str, Action, Any, Ask | None], Awaitable[Success | Failure]]
"""Takes an action's name and contract, JSON arguments, and whom to ask for approval.

Raises ConnectionError if no answer comes.
"""


class Connection(Protocol):
    """A way for a generated `Client` to reach a server."""

    def open(self, *, can_ask: bool) -> AbstractAsyncContextManager[Send]: ...


@dataclass
class InProcess:
    """A connection to a server in this process, as `caller`."""

    server: Server[Any]
    _: KW_ONLY
    caller: Caller | None = None
    surface: Surface = "client"
    """How the audit trail names the way in."""

    @asynccontextmanager
    async def open(self, *, can_ask: bool) -> AsyncIterator[Send]:
        async with self.server.running():
            yield self._send

    async def _send(
        self, name: str, action: Action, arguments: Any, ask: Ask | None
    ) -> Success | Failure:
        approval = Approval(ask=approve) if ask is approve else Approval(can_return=ask is not None)
        call = Call(name, arguments, self.caller, approval=approval, surface=self.surface)
        outcome = await self.server.call(call)
        # Asked from out here, a callback that raises does so to its own caller, as over a wire.
        if ask and isinstance(outcome, Pending):
            answer = ApprovalAnswer(outcome.request.token, await ask(outcome.request))
            call.approval = Approval(answer=answer)
            outcome = await self.server.call(call)
        return outcome.failure if isinstance(outcome, Pending) else outcome


def http_options(url: str, token: str | None, timeout: float) -> dict[str, Any]:
    """The arguments of an HTTP client. Raises ValueError if others could read the token."""
    headers = authorization(token, url)
    return {"headers": headers, "timeout": timeout, "trust_env": may_use_proxy(token, url)}


def unsendable(arguments: Any) -> Failure | None:
    """The server's own verdict on arguments that a wire would change or not carry."""
    problem = jsontext.why_not_json(arguments)
    if problem is None and not isinstance(arguments, dict):
        problem = "must be an object"
    return Failure.of(InvalidInput.as_a_whole(problem)) if problem else None


def approval_request(name: str, action: Action, arguments: Any, question: str) -> ApprovalRequest:
    """A remote server's question, with the arguments as they will run and their secrets masked."""
    input = SchemaNode(action.input)
    if not input.accepts(arguments):
        # The server would not have asked about these, had it not repaired them.
        arguments = repaired(input, arguments, read_only=action.read_only)
    if input.accepts(arguments):
        arguments = decoder(input, Any)(arguments)
    return ApprovalRequest(name, redact_fields(input, arguments), question)


def error_in(text: str | bytes) -> dict[str, Any] | None:
    """The error object in a reply, unless something else, such as a proxy, wrote the reply."""
    try:
        body = jsontext.loads(text)
    except ValueError:
        return None
    return body if isinstance(body, dict) and {"_tag", "message"} <= body.keys() else None
