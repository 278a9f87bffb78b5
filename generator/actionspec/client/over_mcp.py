"""Reaching a server over MCP, with the official client."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from .. import jsontext
from ..contract import WAIT_TOOL, Action
from ..errors import Refusal, StillRunning
from ..mcp import protocol
from ..mcp.content import gives_text, success_value
from ..pipeline.calls import Ask, Failure, Success
from .base import Send
from .remote import approval_request, error_in, http_options, serialization_error


class _ErrorPreservingClient(httpx2.AsyncClient):
    """The SDK drops the body of a 401 or 403, unless it is a JSON-RPC error."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        # A 404 says that the URL is wrong, and nothing about the call.
        refused = response.is_error and response.status_code != 404
        if not refused or not (body := error_in(await response.aread())):
            return response
        error = {"code": 0, "message": body["message"], "data": body}
        reply = {"jsonrpc": "2.0", "id": None, "error": error}
        return httpx2.Response(response.status_code, json=reply, request=request)


@asynccontextmanager
async def open_stdio(
    command: Sequence[str],
    cwd: str | Path | None,
    env: Mapping[str, str] | None,
    timeout: float,
    can_ask: bool,
) -> AsyncIterator[Send]:
    if isinstance(command, str):
        raise TypeError("give the command as a list of its words")
    program, *arguments = command
    environment = {**(env or {}), "ACTIONSPEC_NO_BROWSER": "1"}
    server = StdioServerParameters(command=program, args=arguments, cwd=cwd, env=environment)
    async with _session(server, program, timeout, can_ask) as send:
        yield send


@asynccontextmanager
async def open_http(
    url: str, token: str | None, timeout: float, can_ask: bool
) -> AsyncIterator[Send]:
    if not url.startswith(("http://", "https://")):
        raise ConnectionError(f"{url} is not an http or https URL")
    async with _ErrorPreservingClient(**http_options(url, token, timeout)) as http:
        server = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
        async with _session(server, url, timeout, can_ask) as send:
            yield send


@asynccontextmanager
async def _session(
    server: Any, server_name: str, timeout: float, can_ask: bool
) -> AsyncIterator[Send]:
    async def declares_forms(*_: Any, **__: Any) -> types.ElicitResult:
        """Never called: `_send` answers, since it knows which call a question belongs to."""
        return types.ElicitResult(action="decline")

    client = Client(
        server,
        mode=protocol.NEWEST,
        read_timeout_seconds=timeout,
        elicitation_callback=declares_forms if can_ask else None,
        # A newer server may have added fields.
        validate_tool_results=False,
    )
    stack = AsyncExitStack()
    await stack.enter_async_context(client)
    try:
        yield partial(_send, client, server_name)
    finally:
        await stack.aclose()


async def _send(
    client: Client, server_name: str, name: str, action: Action, arguments: Any, ask: Ask | None
) -> Success | Failure:
    if failure := serialization_error(arguments):
        return failure
    try:
        outcome = _outcome(action, await _call(client, name, action, arguments, ask))
        while action.task and isinstance(outcome, Failure) and outcome.tag == StillRunning._tag:
            waited = await client.session.call_tool(WAIT_TOOL, {"id": outcome.body["id"]})
            outcome = _outcome(action, waited)
    except MCPError as error:
        if isinstance(error.data, dict) and "_tag" in error.data:
            return Failure(error.data)
        if error.code in (types.INVALID_PARAMS, types.MISSING_REQUIRED_CLIENT_CAPABILITY):
            return Failure.of(Refusal(error.message))
        raise ConnectionError(f"no answer from {server_name}: {error.message}") from error
    return outcome


async def _call(
    client: Client, name: str, action: Action, arguments: Any, ask: Ask | None
) -> types.Result:
    """Call the tool, and call it again with the answer if it asks for approval."""
    call = partial(client.session.call_tool, name, arguments, allow_input_required=True)
    result = await call()
    if not (ask and isinstance(result, types.InputRequiredResult)):
        return result
    asked = result.model_dump()["input_requests"]
    if protocol.APPROVAL_PAGE_KEY in asked:
        # There is no browser here. The server then gives the link as ApprovalRequired's `url`.
        dismissed = types.ElicitResult(action="cancel")
        return await call(input_responses={protocol.APPROVAL_PAGE_KEY: dismissed})
    question = asked[protocol.APPROVAL_KEY]["params"]["message"]
    approved = await ask(approval_request(name, action, arguments, question))
    answer = types.ElicitResult.model_validate(protocol.answer(approved))
    answers: types.InputResponses = {protocol.APPROVAL_KEY: answer}
    return await call(input_responses=answers, request_state=result.request_state)


def _outcome(action: Action, result: types.Result) -> Success | Failure:
    sent = result.model_dump(by_alias=True, exclude_unset=True)
    if not sent.get("isError"):
        value = success_value(sent, is_text=gives_text(action))
        return Success(value, jsontext.dumps(value))
    text = sent["content"][0].get("text", "")
    return Failure(error_in(text) or Refusal(text).body())
