"""Builds the SDK's server from the actions, and from what the `features` hook registers."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from mcp import MCPError
from mcp.server import CallNext, HandlerResult, MCPServer, apply_extensions
from mcp.server import Server as SdkServer
from mcp.server.context import ServerMiddleware
from mcp.server.request_state import RequestStateSecurity
from mcp.types import INVALID_PARAMS, SERVER_INFO_META_KEY, CallToolRequestParams, Icon
from mcp.types.methods import serialize_server_result, validate_client_request

from ...pipeline.server import Server
from ..protocol import NEWEST_WITH_HANDSHAKE, REVISIONS, is_modern, resource_not_found
from ..tools import listed_tools
from .actions import Actions
from .lists import LIST_KEYS, Entries, Lists
from .peer import Peer
from .requests import Request
from .resource_handlers import ResourcesAndPrompts


def sdk_server(server: Server[Any], peer_of: Callable[[Request], Peer]) -> SdkServer[Any]:
    """The SDK's server for these actions. Running it opens the services of `server`.

    `peer_of` tells who sent a request.
    """
    actions = Actions(server, peer_of)
    extra: MCPServer[Any] | None = None

    async def extra_tools() -> list[str]:
        return [tool.name for tool in await extra.list_tools()] if extra else []

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[Any]:
        for name in await extra_tools():
            if name in server.contract.actions or name in actions.names:
                raise ValueError(f"`features` adds a tool `{name}`, which is an action's name")
        async with server.running() as services:
            yield services

    if server.hooks.features:
        extra = _with_features(server, server.hooks.features, lifespan)
    sdk = (
        extra.session_manager.app if extra else SdkServer(**_server_info(server), lifespan=lifespan)
    )
    if actions.tasks:
        apply_extensions(sdk, [actions.tasks])
    sdk.extensions.update(server.contract.server.extensions)
    call_extra, schema_of_extra = sdk.get_request_handler("tools/call"), sdk.get_tool_input_schema

    async def call_tool(request: Request, params: CallToolRequestParams) -> HandlerResult:
        if params.name in actions.names:
            return await actions.call(request, params.name)
        others = [name for name in await extra_tools() if name not in server.contract.actions]
        if call_extra is None or params.name not in others:
            raise await actions.unknown(request, params.name, others)
        return await call_extra.handler(request, params)

    def input_schema(name: str) -> Any:
        if name in actions.names:
            return actions.mirrored_schema(name)
        return schema_of_extra(name) if schema_of_extra else None

    sdk.add_request_handler("tools/call", CallToolRequestParams, call_tool)
    sdk.get_tool_input_schema = input_schema
    lists = Lists(server, peer_of, sdk, _list_entries(server, peer_of, sdk))
    sdk.middleware[:] = [
        _wire_middleware(sdk.server_info_stamp, actions, lists),
        *(_skip_for_actions(layer, actions) for layer in sdk.middleware),
    ]
    return sdk


def _server_info(server: Server[Any]) -> dict[str, Any]:
    info = server.contract.server
    about: dict[str, Any] = info.model_dump(
        include={"name", "version", "title", "description", "instructions", "website_url"}
    )
    return about | {"icons": [Icon.model_validate(icon) for icon in info.icons] or None}


def _with_features(server: Server[Any], hook: Callable[..., Any], lifespan: Any) -> MCPServer[Any]:
    if inspect.iscoroutinefunction(hook):
        raise ValueError("`features` only registers things, so it must be a plain `def`")
    sealing = RequestStateSecurity(keys=[server.store.secret])
    extra: MCPServer[Any] = MCPServer(
        **_server_info(server), lifespan=lifespan, log_level=None, request_state_security=sealing
    )
    # The session manager is the one public way to an MCPServer's low-level server.
    # It is made first, so that the hook can take that way too.
    extra.streamable_http_app()
    hook(extra)
    return extra


def _list_entries(
    server: Server[Any], peer_of: Callable[[Request], Peer], sdk: SdkServer[Any]
) -> dict[str, Entries]:
    entries: dict[str, Entries] = {
        "tools/list": lambda shown, revision: listed_tools(
            shown, search=server.search, revision=revision
        )
    }
    if any(action.resource or action.prompt for action in server.actions.values()):
        entries |= ResourcesAndPrompts(server, peer_of, sdk).add_handlers()
    return entries


def _wire_middleware(
    server_info: dict[str, Any], actions: Actions, lists: Lists
) -> ServerMiddleware[Any]:
    """The middleware that sees each message as it came, and each result as it will be sent."""

    async def middleware(ctx: Request, call_next: CallNext) -> HandlerResult:
        if ctx.method in LIST_KEYS:
            return await lists(ctx, call_next)
        if ctx.method == "initialize":
            _restrict_revision(ctx.params)
        if ctx.method == "resources/read":
            return await _read_resource(ctx, call_next)
        # Before a handshake, the SDK decides whether a call may run.
        if actions.serves(ctx) and (is_modern(ctx.protocol_version) or ctx.session.client_params):
            return await _call_action(server_info, actions, ctx)
        return await call_next(ctx)

    return middleware


async def _call_action(
    server_info: dict[str, Any], actions: Actions, ctx: Request
) -> dict[str, Any]:
    """Answer without the SDK's result models, which would copy each value and drop a null."""
    revision, params = ctx.protocol_version, ctx.params or {}
    validate_client_request(ctx.method, revision, params)
    result = await actions.call(ctx, params["name"])
    # Text is the same on every revision, but other blocks have gained fields.
    if any(block["type"] != "text" for block in result.get("content", ())):
        result = serialize_server_result(ctx.method, revision, result)
    if is_modern(revision):
        result["_meta"] = {**result.get("_meta", {}), SERVER_INFO_META_KEY: server_info}
    else:
        result.pop("resultType", None)
    return result


async def _read_resource(ctx: Request, call_next: CallNext) -> HandlerResult:
    """For a URI that `features` do not know, the SDK gives the newest revision's code on all."""
    try:
        return await call_next(ctx)
    except MCPError as error:
        if error.code != INVALID_PARAMS or error.data != {"uri": (ctx.params or {}).get("uri")}:
            raise
        code = resource_not_found(ctx.protocol_version)
        raise MCPError(code, error.message, error.data) from None


def _restrict_revision(params: Any) -> None:
    """The SDK would agree to older revisions, which allow what we refuse, such as batches.

    The params change in place, since the SDK reads them again once it has answered.
    """
    asked = params.get("protocolVersion") if isinstance(params, dict) else None
    if isinstance(asked, str) and asked not in REVISIONS:
        params["protocolVersion"] = NEWEST_WITH_HANDSHAKE


def _skip_for_actions(layer: ServerMiddleware[Any], actions: Actions) -> ServerMiddleware[Any]:
    """The pipeline makes an action's span and seals its state, the same on every surface."""

    async def middleware(ctx: Request, call_next: CallNext) -> HandlerResult:
        is_ours = actions.serves(ctx) or actions.reads_action(ctx)
        return await (call_next(ctx) if is_ours else layer(ctx, call_next))

    return middleware
