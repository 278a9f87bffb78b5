"""The SDK server that carries the actions, and the `features` beside them."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mcp.server import CallNext, HandlerResult, MCPServer
from mcp.server import Server as SdkServer
from mcp.server.context import ServerMiddleware
from mcp.server.request_state import RequestStateSecurity
from mcp.types import CallToolRequestParams, Icon, ListToolsResult

from ..pipeline.server import Server
from .actions import Actions, Request
from .peer import Peer


def sdk_server(
    server: Server[Any], peer_of: Callable[[Request], Peer], *, features: bool = True
) -> SdkServer[Any]:
    """Running it runs `server`."""
    info = server.contract.server
    about: dict[str, Any] = info.model_dump(
        include={"name", "version", "title", "description", "instructions", "website_url"}
    )
    about["icons"] = [Icon.model_validate(icon) for icon in info.icons] or None
    extra: MCPServer[Any] | None = None

    async def extra_tools() -> list[str]:
        return [tool.name for tool in await extra.list_tools()] if extra else []

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[Any]:
        for name in await extra_tools():
            if name in server.contract.actions:
                raise ValueError(f"`features` adds a tool `{name}`, which is an action's name")
        async with server.running() as services:
            yield services

    if features and server.hooks.features:
        if inspect.iscoroutinefunction(server.hooks.features):
            raise ValueError("`features` only registers things, so it must be a plain `def`")
        sealing = RequestStateSecurity(keys=[server.store.secret])
        extra = MCPServer(
            **about, lifespan=lifespan, log_level=None, request_state_security=sealing
        )
        # The session manager is the one public way to an MCPServer's low-level server.
        # It is made first, so that the hook can take that way too.
        extra.streamable_http_app()
        sdk = extra.session_manager.app
        server.hooks.features(extra)
    else:
        sdk = SdkServer(**about, lifespan=lifespan, on_list_tools=_no_tools)
    sdk.extensions.update(info.extensions)

    actions = Actions(server, peer_of)
    call_extra, schema_of_extra = sdk.get_request_handler("tools/call"), sdk.get_tool_input_schema

    async def call_tool(request: Request, params: CallToolRequestParams) -> HandlerResult:
        if params.name in server.actions:
            return await actions.call(request, params)
        others = [name for name in await extra_tools() if name not in server.contract.actions]
        if call_extra is None or params.name not in others:
            raise actions.unknown(params.name, others)
        return await call_extra.handler(request, params)

    def input_schema(name: str) -> Any:
        if name in server.actions:
            return actions.routed_schema(name)
        return schema_of_extra(name) if schema_of_extra else None

    def around_all_but_actions(layer: ServerMiddleware[Any]) -> ServerMiddleware[Any]:
        """The pipeline makes an action's span and seals its state, the same on every surface."""

        async def maybe(ctx: Request, call_next: CallNext) -> HandlerResult:
            return await (call_next(ctx) if actions.serves(ctx) else layer(ctx, call_next))

        return maybe

    sdk.add_request_handler("tools/call", CallToolRequestParams, call_tool)
    sdk.get_tool_input_schema = input_schema
    sdk.middleware[:] = [actions.middleware, *map(around_all_but_actions, sdk.middleware)]
    return sdk


async def _no_tools(request: Request, params: object) -> ListToolsResult:
    return ListToolsResult(tools=[])
