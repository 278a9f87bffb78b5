"""The MCP servers of a contract, and the actions that are forwarded to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import MCPError
from mcp.shared.exceptions import SessionNotFoundError
from mcp_types import INVALID_PARAMS, CallToolResult

from ...contract import Action
from ...contract.placeholders import Values
from ...contract.upstreams import DEFAULT_TIMEOUT
from ...errors import Effect, InvalidInput, Unauthenticated
from ...logs import filter_records
from ...redaction import Secrets
from ...shares import Slots
from ..http.api import Api
from ..http.binding import secret_settings
from ..http.exchange import Exchange, Unreadable
from ..http.parameters import BadValue
from ..http.pool import MAX_CONNECTIONS
from ..http.request import bad_value_error
from ..protocol import Binding, BindingCall, BindingServer, BoundAction, values_of
from .answer import Answer, awaiting
from .arguments import ArgumentsTemplate
from .connection import Connection, Connector, Tool, explained
from .content import ContentReader, refusal
from .over_http import Endpoint, sending_for
from .over_stdio import Command


class McpBinding(Binding):
    """A connection to each upstream that a served action uses, which opens at first use."""

    raises = (InvalidInput, Unauthenticated)

    def __init__(self, server: BindingServer) -> None:
        super().__init__(server)
        filter_records()
        self._actions: dict[str, dict[str, Action]] = {}
        for name, action in server.actions.items():
            if action.mcp:
                self._actions.setdefault(action.mcp.upstream, {})[name] = action
        self._connectors = {name: self._connector(name) for name in self._actions}
        self._slots = {name: Slots(MAX_CONNECTIONS) for name in self._actions}

    def _connector(self, name: str) -> Connector:
        contract, settings = self.server.contract, self.server.plain_settings
        upstream, actions = contract.upstreams[name], list(self._actions[name].values())
        way: Command | Endpoint
        if upstream.command:
            way = Command(name, upstream, settings)
        else:
            way = Endpoint(Api(name, upstream, settings, secret_settings(contract), hook=None))
        tool_names = [action.mcp.tool for action in actions if action.mcp]
        # Connecting changes nothing, whichever action it is for.
        reading = actions[0].model_copy(update={"read_only": True})
        values = Values((), {}, settings)
        return Connector(
            name,
            way.transport,
            tool_names,
            lambda: Exchange(name, reading, values, None, Secrets(self.server.secrets), None),
        )

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await asyncio.gather(*(each.aclose() for each in self._connectors.values()))

    async def verify(self) -> list[str]:
        found = await asyncio.gather(*map(self._verify, self._connectors))
        return [problem for problems in found for problem in problems]

    async def _verify(self, upstream: str) -> list[str]:
        try:
            tools = (await self._connectors[upstream].connection(is_patient=True)).tools
        except Unreadable as problem:
            return [f"the upstream `{upstream}` {problem}. {problem.detail}".strip()]
        problems = []
        for name, action in self._actions[upstream].items():
            assert action.mcp is not None
            tool = tools.get(action.mcp.tool)
            if unusable := _why_unusable(action, tool):
                problems.append(f"{name}: the upstream `{upstream}` {unusable}")
            if tool is not None:
                mismatches = [
                    *ArgumentsTemplate(action).mismatches(tool, self.server.plain_settings),
                    *ContentReader(action).mismatches(tool.get("outputSchema")),
                ]
                problems += [f"{name}: the tool `{action.mcp.tool}` {each}" for each in mismatches]
        return problems

    def bind(self, name: str) -> BoundAction:
        action = self.server.contract.actions[name]
        assert action.mcp is not None
        upstream = action.mcp.upstream
        return _ToolCall(self.server, action, self._connectors[upstream], self._slots[upstream])


def _why_unusable(action: Action, tool: Tool | None) -> str | None:
    assert action.mcp is not None
    match tool:
        case None:
            return f"has no tool `{action.mcp.tool}`"
        case {"annotations": dict(hints)} if action.read_only and _says_it_writes(hints):
            return f"says that its tool `{action.mcp.tool}` writes, and this action is read-only"
        case {"execution": {"taskSupport": "required"}}:
            return f"runs its tool `{action.mcp.tool}` only as a task, which is not forwarded"
        case {"annotations": {"readOnlyHint": True}}:
            return None
    if action.read_only and action.mcp.require_read_only_hint:
        return f"no longer says that its tool `{action.mcp.tool}` only reads"
    return None


def _says_it_writes(hints: dict[str, Any]) -> bool:
    return hints.get("readOnlyHint", hints.get("destructiveHint") is not True) is False


class _ToolCall(BoundAction):
    """The call that one `mcp` action makes, and the reading of its result."""

    def __init__(
        self, server: BindingServer, action: Action, connector: Connector, slots: Slots
    ) -> None:
        assert action.mcp is not None
        self._server, self._action, self._tool = server, action, action.mcp.tool
        self._connector, self._slots = connector, slots
        self._template, self._reader = ArgumentsTemplate(action), ContentReader(action)
        self.destination = upstream = server.contract.upstreams[connector.name]
        self._is_child = bool(upstream.command)
        self.own_timeout = action.timeout or DEFAULT_TIMEOUT

    def check(self, call: BindingCall) -> None:
        self._arguments(self._exchange(call))

    async def run(self, call: BindingCall) -> Any:
        exchange = self._exchange(call)
        # Nothing has happened while the call waits for its turn, or for the upstream to start.
        call.effect = exchange.effect
        arguments, has_connected = self._arguments(exchange), False
        is_patient = self._action.timeout is not None
        answer = Answer(is_patient)
        try:
            with anyio.move_on_after(exchange.seconds), sending_for(exchange), awaiting(answer):
                async with self._slots.hold(exchange.owner):
                    connection = await self._connector.connection(is_patient=is_patient)
                    has_connected = True
                    try:
                        result = await self._send(connection, arguments, call, exchange)
                    except SessionNotFoundError:
                        # The upstream did not take the call, so even a write can be sent again.
                        connection = await self._connector.connection(is_patient=is_patient)
                        result = await self._send(connection, arguments, call, exchange)
                return self._reader.read(result, answer, call.secrets)
        except SessionNotFoundError:
            raise exchange.failed("keeps losing this server's session") from None
        except Unreadable as problem:
            raise exchange.failed(problem.what, problem.detail) from None
        finally:
            call.effect = exchange.effect
        what = "gave no answer" if has_connected else "was not ready"
        raise exchange.failed(f"{what} within {exchange.seconds} seconds")

    async def _send(
        self,
        connection: Connection,
        arguments: dict[str, Any],
        call: BindingCall,
        exchange: Exchange,
    ) -> CallToolResult:
        tool = connection.tools.get(self._tool)
        if unusable := _why_unusable(self._action, tool):
            raise Unreadable(unusable, "")
        assert tool is not None
        call.effect = sent = Effect.NOT_STARTED if self._action.read_only else Effect.UNKNOWN
        # Over HTTP, a request that fails can tell whether it left.
        if self._is_child:
            exchange.effect = sent
        arguments = self._template.for_tool(arguments, tool)

        async def report(progress: float, total: float | None, message: str | None) -> None:
            await call.context.progress(progress, total, message)

        try:
            return await connection.call(self._tool, arguments, report, is_write=sent.possible)
        except SessionNotFoundError:
            raise
        except (asyncio.CancelledError, Unreadable):
            # The SDK may still be sending it.
            exchange.effect = sent
            raise
        except Exception as error:  # noqa: BLE001 - the SDK's failures share no base class
            if isinstance(error, MCPError) and error.code == INVALID_PARAMS:
                raise refusal(error.message, call.secrets) from None
            raise explained(error) from None

    def _exchange(self, call: BindingCall) -> Exchange:
        values = values_of(self._server, self._action, call)
        name, owner = self._connector.name, call.owner.name
        return Exchange(name, self._action, values, None, call.secrets, owner)

    def _arguments(self, exchange: Exchange) -> dict[str, Any]:
        try:
            return self._template.fill(exchange.values)
        except BadValue as problem:
            raise bad_value_error(problem, exchange) from None
