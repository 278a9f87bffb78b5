"""The four connections. Each imports its network library only when it opens."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from ..context import Caller
from ..contract import Action
from ..pipeline.calls import (
    Approval,
    ApprovalAnswer,
    Ask,
    Call,
    Failure,
    Pending,
    Success,
    Surface,
    approve,
    as_failure,
)
from ..pipeline.server import Server
from .base import Send


@dataclass
class InProcess:
    """A connection to a server in this process, as `caller`."""

    server: Server[Any]
    _: KW_ONLY
    caller: Caller | None = None
    surface: Surface = "client"
    """The surface that audit records name."""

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
        return outcome if isinstance(outcome, Success) else as_failure(outcome)


@dataclass
class McpStdio:
    """A connection to a server that it starts with `command`, and stops when it closes."""

    command: Sequence[str]
    _: KW_ONLY
    cwd: str | Path | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Added to the few variables, such as PATH, that the SDK passes on."""
    timeout: float = 300

    def open(self, *, can_ask: bool) -> AbstractAsyncContextManager[Send]:
        from .over_mcp import open_stdio

        return open_stdio(self.command, self.cwd, self.env, self.timeout, can_ask)


@dataclass
class McpHttp:
    """A connection to a running server's MCP endpoint, such as `https://example.com/mcp`."""

    url: str
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    timeout: float = 300

    def open(self, *, can_ask: bool) -> AbstractAsyncContextManager[Send]:
        from .over_mcp import open_http

        return open_http(self.url, self.token, self.timeout, can_ask)


@dataclass
class Rest:
    """A connection to a running server that has `--rest`."""

    url: str
    """The server's root, without `/api`."""
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    timeout: float = 300

    def open(self, *, can_ask: bool) -> AbstractAsyncContextManager[Send]:
        from .over_rest import open_rest

        return open_rest(self.url, self.token, self.timeout)
