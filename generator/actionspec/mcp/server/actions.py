"""`tools/call` for the actions, by name or through the search tools."""

import json
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from mcp import MCPError
from mcp.types import INVALID_PARAMS

from ...contract import SEARCH_TOOLS, WAIT_TOOL, Action, current_name, no_such_action
from ...errors import BuiltInError, Refusal
from ...hosts import STANDARD
from ...pipeline.calls import Success
from ...pipeline.server import Server
from ...schema.node import SchemaNode
from ...schema.walk import Schema
from ..search import Search
from ..tools import offered
from .peer import Peer
from .quirks import adapt_arguments, adapt_error, adapt_result, host_for
from .requests import Request, approval_of, call_from, tool_result
from .routing import action_of

if TYPE_CHECKING:
    from .tasks import Tasks


class Actions:
    """Runs the tools that come from the contract, and turns each outcome into an MCP result."""

    def __init__(self, server: Server[Any], peer_of: Callable[[Request], Peer]) -> None:
        self._server, self._peer_of = server, peer_of
        self.names = {
            name
            for own, action in server.actions.items()
            if action.tool
            for name in (own, *action.aliases)
        }
        """Every tool name that this answers to, listed or not."""
        self.names.update(SEARCH_TOOLS if server.search else ())
        self.tasks: Tasks | None = None
        """The SDK extension that serves the tasks, if there are any."""
        if any(action.task for action in server.actions.values()):
            from . import tasks  # It needs the `tasks` extra.

            self.tasks = tasks.Tasks(server, peer_of)
            self.names.add(WAIT_TOOL)
        self.mirrored_schema = cache(self._mirrored_schema)
        self._input = cache(self._input_of)

    def serves(self, request: Request) -> bool:
        name = (request.params or {}).get("name") if request.method == "tools/call" else None
        return isinstance(name, str) and name in self.names

    def reads_action(self, request: Request) -> bool:
        """Whether this is a request for an action as a resource or a prompt."""
        is_read = request.method in ("resources/read", "prompts/get")
        return is_read and self._action_of(request) is not None

    async def call(self, request: Request, tool: str) -> dict[str, Any]:
        host, arguments = host_for(request), _arguments(request)
        if host is STANDARD:
            return await self._call(request, tool, arguments)
        if host.added_arguments:
            arguments = adapt_arguments(host, arguments, self._input(tool))
        try:
            result = await self._call(request, tool, arguments)
        except MCPError as error:
            raise adapt_error(host, error) from None
        return adapt_result(host, result, self._action_of(request))

    async def _call(self, request: Request, tool: str, arguments: Any) -> dict[str, Any]:
        if self._server.search and tool in SEARCH_TOOLS:
            return await self._call_search_tool(request, tool, arguments)
        if self.tasks and tool == WAIT_TOOL:
            return await self.tasks.wait(request, arguments)
        return await self._run(request, current_name(self._server.actions, tool), arguments)

    async def unknown(self, request: Request, tool: str, others: Iterable[str]) -> MCPError:
        """Audit a name that no tool has, and give its error. `others` are those of `features`."""
        server, peer = self._server, self._peer_of(request)
        shown = server.permitted(peer.caller)
        known = offered(shown, search=False) | offered(shown, search=server.search)
        error = Refusal(no_such_action(tool, [*known, *others]))
        await server.refuse(call_from(request, peer, tool, _arguments(request)), error)
        return MCPError(INVALID_PARAMS, error.message)

    async def _run(self, request: Request, name: str, arguments: Any) -> dict[str, Any]:
        server, peer = self._server, self._peer_of(request)
        action, revision = server.actions[name], request.protocol_version
        approval = approval_of(request, peer, action, server.approval_seconds)
        call = call_from(request, peer, name, arguments, approval)
        if self.tasks and action.task:
            finish = partial(tool_result, action, revision=revision)
            return await self.tasks.call(request, peer, call, finish)
        return tool_result(action, await peer.run(server.call, call), revision)

    async def _call_search_tool(
        self, request: Request, tool: str, arguments: Any
    ) -> dict[str, Any]:
        server, peer = self._server, self._peer_of(request)

        async def refuse(name: str, arguments: Any, error: BuiltInError) -> dict[str, Any]:
            failure = await server.refuse(call_from(request, peer, name, arguments), error)
            peer.refused(failure)
            return as_result(failure)

        as_result = partial(
            tool_result, self._search.tools[tool], revision=request.protocol_version
        )
        run = partial(self._run, request)
        answer = await self._search.dispatch(
            tool, arguments, peer.caller, visible=server.permitted, run=run, refuse=refuse
        )
        return as_result(answer) if isinstance(answer, Success) else answer

    @cached_property
    def _search(self) -> Search:
        return Search(self._server.actions, self._server.contract.server.ignore_arguments)

    def _action_of(self, request: Request) -> Action | None:
        return action_of(self._server, {"method": request.method, "params": request.params})

    def _input_of(self, tool: str) -> SchemaNode:
        action = self._server.actions.get(current_name(self._server.actions, tool))
        return SchemaNode(action.input if action else {})

    def _mirrored_schema(self, tool: str) -> Schema | None:
        """The SDK searches a schema for header mirrors on every call, so skip one that has none."""
        action = self._server.actions.get(current_name(self._server.actions, tool))
        return action.input if action and "x-mcp-header" in json.dumps(action.input) else None


def _arguments(request: Request) -> Any:
    """As they were sent, since the SDK's parsed params have lost each null."""
    return (request.params or {}).get("arguments") or {}
