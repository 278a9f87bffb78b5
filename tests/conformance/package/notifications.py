"""Logging, subscriptions, and lists that change."""

import itertools
from typing import Any, get_args

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.prompts import Prompt

_LEVELS = get_args(types.LoggingLevel)


def add_notifications(server: MCPServer[Any]) -> None:
    numbers = itertools.count(1)
    # One level and one set for all sessions: the suite is the only client.
    level: types.LoggingLevel = "debug"
    watched: set[str] = set()

    @server.tool("test_logging_tool", description="Log three times.")
    @server.tool(description="Log three times.")
    async def test_tool_with_logging(ctx: Context[Any, Any]) -> str:
        for line in ("Tool execution started", "Tool processing data", "Tool execution completed"):
            if _LEVELS.index(level) <= _LEVELS.index("info"):
                await ctx.info(line)
            await anyio.sleep(0.05)
        return "Logged."

    @server.tool(description="Add a tool, and say so.")
    async def test_trigger_tool_change(ctx: Context[Any, Any]) -> str:
        name = f"added_{next(numbers)}"
        server.add_tool(lambda: name, name, description="Return its own name.")
        await ctx.notify_tools_changed()
        return name

    @server.tool(description="Add a prompt, and say so.")
    async def test_trigger_prompt_change(ctx: Context[Any, Any]) -> str:
        name = f"added_{next(numbers)}"
        server.add_prompt(Prompt.from_function(lambda: name, name, description="Its own name."))
        await ctx.notify_prompts_changed()
        return name

    @server.resource("test://watched-resource", description="What is subscribed to.")
    def watched_resource() -> list[str]:
        return sorted(watched)

    async def set_level(_: object, params: types.SetLevelRequestParams) -> types.EmptyResult:
        nonlocal level
        level = params.level
        return types.EmptyResult()

    async def subscribe(_: object, params: types.SubscribeRequestParams) -> types.EmptyResult:
        watched.add(params.uri)
        return types.EmptyResult()

    async def unsubscribe(_: object, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        watched.discard(params.uri)
        return types.EmptyResult()

    # MCPServer has no decorator for these methods of the 2025 revisions.
    sdk = server.session_manager.app
    sdk.add_request_handler("logging/setLevel", types.SetLevelRequestParams, set_level)
    sdk.add_request_handler("resources/subscribe", types.SubscribeRequestParams, subscribe)
    sdk.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, unsubscribe)
