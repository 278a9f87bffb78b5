"""The SDK's handlers for declared resources and prompts, in front of those of `features`."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from mcp import MCPError, types
from mcp.server import HandlerResult
from mcp.server import Server as SdkServer

from ...contract.access import access_error
from ...jsontext import cut
from ...pipeline.calls import Failure
from ...pipeline.server import Server
from ..content import resource_contents, text_block
from ..protocol import resource_not_found
from .lists import Entries
from .peer import Peer
from .prompts import completions, prompt_call, prompt_entries, referenced_action
from .requests import Request, call_from, success_or_error
from .resources import resource_call, resource_entries

# What a call gives may depend on its caller, so no cache may keep or share it.
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


class ResourcesAndPrompts:
    """Serves the actions that are resources or prompts, and passes other requests to `features`."""

    def __init__(
        self, server: Server[Any], peer_of: Callable[[Request], Peer], sdk: SdkServer[Any]
    ) -> None:
        self._server, self._peer_of, self._sdk = server, peer_of, sdk
        self._features: dict[str, Any] = {}

    def add_handlers(self) -> dict[str, Entries]:
        """Register with the SDK. Returns what writes our entries in each list, by its method."""
        actions = self._server.actions.values()
        lists: dict[str, Entries] = {}
        self._override("completion/complete", types.CompleteRequestParams, self._complete)
        if any(action.resource for action in actions):
            self._override("resources/read", types.ReadResourceRequestParams, self._read)
            lists["resources/list"] = lambda a, r: resource_entries(a, r, templates=False)
            lists["resources/templates/list"] = lambda a, r: resource_entries(a, r, templates=True)
        if any(action.prompt for action in actions):
            self._override("prompts/get", types.GetPromptRequestParams, self._get)
            lists["prompts/list"] = prompt_entries
        return lists

    def _override(self, method: str, params: type[types.RequestParams], handler: Any) -> None:
        self._features[method] = self._sdk.get_request_handler(method)
        self._sdk.add_request_handler(method, params, handler)

    async def _read(self, request: Request, params: types.ReadResourceRequestParams) -> Any:
        uri, peer = params.uri, self._peer_of(request)
        not_found = resource_not_found(request.protocol_version)
        if (found := resource_call(self._server.actions, uri)) is None:
            if self._features[request.method]:
                return await self._to_features(request, params)
            problem = f"No resource has the URI `{cut(uri)}`."
            raise MCPError(not_found, problem, {"uri": uri})
        outcome = await peer.run(self._server.call, call_from(request, peer, *found))
        if isinstance(outcome, Failure) and outcome.status == HTTPStatus.NOT_FOUND:
            raise MCPError(not_found, outcome.text, {"uri": uri} | outcome.body)
        success = success_or_error(outcome, uri=uri)
        contents = resource_contents(self._server.actions[found[0]], success, uri)
        return {"resultType": "complete", "contents": contents, **_NOT_CACHED}

    async def _get(self, request: Request, params: types.GetPromptRequestParams) -> Any:
        peer = self._peer_of(request)
        if (found := prompt_call(self._server.actions, params.name, params.arguments)) is None:
            if self._features[request.method]:
                return await self._to_features(request, params)
            raise MCPError(types.INVALID_PARAMS, f"No prompt is named `{cut(params.name)}`.")
        success = success_or_error(
            await peer.run(self._server.call, call_from(request, peer, *found))
        )
        return {
            "resultType": "complete",
            "description": self._server.actions[found[0]].served_description,
            "messages": [{"role": "user", "content": text_block(success.value)}],
        }

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> Any:
        peer, argument = self._peer_of(request), params.argument
        action = referenced_action(self._server.actions, (request.params or {}).get("ref"))
        allowed = action is None or access_error(action, peer.caller) is None
        found = completions(action, argument.name, argument.value) if action and allowed else None
        if found is None and allowed and self._features[request.method] and not peer.signed_out:
            return await self._to_features(request, params)
        if action is None:
            raise MCPError(types.INVALID_PARAMS, "No such prompt or resource template.")
        return {"resultType": "complete", "completion": found or {"values": []}}

    async def _to_features(self, request: Request, params: types.RequestParams) -> HandlerResult:
        result: HandlerResult = await self._features[request.method].handler(request, params)
        return result
