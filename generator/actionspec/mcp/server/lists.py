"""The lists of tools, resources and prompts: the actions first, and then what `features` added."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from mcp import MCPError
from mcp.server import CallNext, HandlerResult
from mcp.server import Server as SdkServer
from mcp.types import INVALID_PARAMS, PaginatedRequestParams

from ...contract import Action
from ...hosts import STANDARD, Host
from ...pipeline.server import Server
from .peer import Peer
from .quirks import adapt_tool, host_for
from .requests import Request

Entries: TypeAlias = Callable[[Mapping[str, Action], str], list[dict[str, Any]]]
"""Writes a list's entries for these actions on this revision."""

LIST_KEYS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
"""The key of the entries in each list method's result."""

_IDENTIFIED_BY = {"resources": "uri", "resourceTemplates": "uriTemplate"}


class Lists:
    """Middleware that adds the actions to a list once the SDK has written the rest of it.

    The SDK's result models would alter our schemas: they drop nulls and reorder keys.
    """

    def __init__(
        self,
        server: Server[Any],
        peer_of: Callable[[Request], Peer],
        sdk: SdkServer[Any],
        entries: Mapping[str, Entries],
    ) -> None:
        self._server, self._peer_of, self._entries = server, peer_of, entries
        self._complete: dict[tuple[str, str, Host], list[dict[str, Any]]] = {}
        for method in entries:
            if sdk.get_request_handler(method) is None:
                sdk.add_request_handler(method, PaginatedRequestParams, _empty_list)

    async def __call__(self, request: Request, call_next: CallNext) -> HandlerResult:
        params, method = request.params or {}, request.method
        paged = params.get("cursor") not in (None, "")
        first = replace(request, params={**params, "cursor": None}) if paged else request
        result = await call_next(first)
        if not isinstance(result, dict):
            return result
        # We list everything at once, so only `features` can have given out a cursor.
        if paged and result.get("nextCursor") is None:
            raise MCPError(INVALID_PARAMS, "This cursor is not one that the server gave out.")
        if paged:
            result = await call_next(request)
        if method in self._entries and isinstance(result, dict):
            self._merge(request, result, with_actions=not paged)
        return result

    def _merge(self, request: Request, result: dict[str, Any], *, with_actions: bool) -> None:
        key, peer = LIST_KEYS[request.method], self._peer_of(request)
        others, ours = result[key], self._all(request)
        if peer.signed_out and key != "tools":
            # `features` have no `caller` rule to make them public.
            others = []
            result.pop("nextCursor", None)
        elif others:
            identity = _IDENTIFIED_BY.get(key, "name")
            taken = {entry[identity] for entry in ours}
            others = [entry for entry in others if entry[identity] not in taken]
        by_caller = self._server.contract.server.list_tools == "permitted"
        if by_caller:
            shown = self._server.permitted(peer.caller)
            ours = self._write(request, shown)
        adapted = host_for(request) is not STANDARD
        if "cacheScope" in result and (by_caller or adapted or key != "tools"):
            result["cacheScope"] = "private"
        result[key] = [*ours, *others] if with_actions else others

    def _all(self, request: Request) -> list[dict[str, Any]]:
        key = request.method, request.protocol_version, host_for(request)
        if key not in self._complete:
            self._complete[key] = self._write(request, self._server.actions)
        return self._complete[key]

    def _write(self, request: Request, actions: Mapping[str, Action]) -> list[dict[str, Any]]:
        entries = self._entries[request.method](actions, request.protocol_version)
        if request.method == "tools/list" and (host := host_for(request)) is not STANDARD:
            return [adapt_tool(host, entry, actions) for entry in entries]
        return entries


async def _empty_list(request: Request, params: object) -> dict[str, Any]:
    key = LIST_KEYS[request.method]
    return {"resultType": "complete", key: [], "ttlMs": 0, "cacheScope": "private"}
