"""Reaching a server over MCP, with the official client. It is imported only when one opens."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..contract import Action
from ..errors import Refusal
from ..pipeline.calls import ApprovalRequest, Ask, Failure, Success
from ..text import jsontext
from ..wire import mcp as mcp_wire
from ..wire.bearer import authorization
from .connection import Send, as_they_will_run, error_in, unsendable

if TYPE_CHECKING:
    import mcp


@dataclass
class McpStdio:
    command: Sequence[str]
    _: KW_ONLY
    cwd: str | Path | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Added to the few variables, such as PATH, that the SDK passes on."""
    timeout: float = 300

    @asynccontextmanager
    async def open(self, *, can_ask: bool) -> AsyncIterator[Send]:
        from mcp import StdioServerParameters

        if isinstance(self.command, str):
            raise TypeError("give the command as a list of its words")
        program, *arguments = self.command
        environment = dict(self.env) if self.env else None
        server = StdioServerParameters(
            command=program, args=arguments, cwd=self.cwd, env=environment
        )
        async with _session(server, program, self.timeout, can_ask) as send:
            yield send


@dataclass
class McpHttp:
    url: str
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    timeout: float = 300

    @asynccontextmanager
    async def open(self, *, can_ask: bool) -> AsyncIterator[Send]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        class KeepsRefusals(httpx2.AsyncClient):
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

        if not self.url.startswith(("http://", "https://")):
            raise ConnectionError(f"{self.url} is not an http or https URL")
        async with KeepsRefusals(headers=authorization(self.token), timeout=self.timeout) as http:
            server = streamable_http_client(
                self.url, http_client=http, keep_open_on_network_error=True
            )
            async with _session(server, self.url, self.timeout, can_ask) as send:
                yield send


@asynccontextmanager
async def _session(server: Any, place: str, timeout: float, can_ask: bool) -> AsyncIterator[Send]:
    from mcp import Client, types

    async def declares_forms(*_: Any, **__: Any) -> types.ElicitResult:
        """Never called: `_send` answers, since it knows which call a question belongs to."""
        return types.ElicitResult(action="decline")

    client = Client(
        server,
        mode=mcp_wire.NEWEST,
        read_timeout_seconds=timeout,
        elicitation_callback=declares_forms if can_ask else None,
        # A newer server may have added fields.
        validate_tool_results=False,
    )
    stack = AsyncExitStack()
    await stack.enter_async_context(client)
    try:
        yield partial(_send, client, place)
    finally:
        await stack.aclose()


async def _send(
    client: "mcp.Client", place: str, name: str, action: Action, arguments: Any, ask: Ask | None
) -> Success | Failure:
    from mcp import MCPError, types

    if failure := unsendable(arguments):
        return failure
    call = partial(client.session.call_tool, name, arguments, allow_input_required=True)
    try:
        result = await call()
        if ask and isinstance(result, types.InputRequiredResult):
            question = result.model_dump()["input_requests"][mcp_wire.APPROVAL_KEY]["params"]
            request = ApprovalRequest(
                name, as_they_will_run(action, arguments), question["message"]
            )
            answer = types.ElicitResult.model_validate(mcp_wire.answer(await ask(request)))
            answers: types.InputResponses = {mcp_wire.APPROVAL_KEY: answer}
            result = await call(input_responses=answers, request_state=result.request_state)
    except MCPError as error:
        if isinstance(error.data, dict) and "_tag" in error.data:
            return Failure(error.data)
        if error.code == types.INVALID_PARAMS:
            return Failure.of(Refusal(error.message))
        raise ConnectionError(f"no answer from {place}: {error.message}") from error
    sent = result.model_dump(by_alias=True, exclude_unset=True)
    if not sent.get("isError"):
        value = mcp_wire.success_value(action, sent)
        return Success(value, jsontext.dumps(value))
    text = sent["content"][0].get("text", "")
    return Failure(error_in(text) or Refusal(text).body())
