"""Tools and a prompt that answer `input_required` and are called again, as in 2026-07-28."""

from typing import Annotated, Any

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Resolve, Sample
from mcp.types import InputRequiredResult


def add_rounds(server: MCPServer[Any]) -> None:
    name = _form("What is your name?", "name")
    greeting = _sampling("Generate a greeting", 50)
    roots = types.ListRootsRequest()

    @server.tool("test_streaming_elicitation", description="Ask for a name.")
    @server.tool(description="Ask for a name.")
    def test_input_required_result_elicitation(ctx: Context[Any, Any]) -> str | InputRequiredResult:
        if given := _filled(ctx, "user_name", "name"):
            return f"Hello, {given}!"
        return InputRequiredResult(input_requests={"user_name": name})

    @server.tool(description="Ask the client's model.")
    def test_input_required_result_sampling(ctx: Context[Any, Any]) -> str | InputRequiredResult:
        match _answers(ctx).get("capital_question"):
            case types.CreateMessageResult(content=types.TextContent(text=text)):
                return text
        question = _sampling("What is the capital of France?", 100)
        return InputRequiredResult(input_requests={"capital_question": question})

    @server.tool(description="Ask for the client's roots.")
    def test_input_required_result_list_roots(ctx: Context[Any, Any]) -> str | InputRequiredResult:
        if isinstance(answer := _answers(ctx).get("client_roots"), types.ListRootsResult):
            return "Roots: " + ", ".join(str(root.uri) for root in answer.roots)
        return InputRequiredResult(input_requests={"client_roots": roots})

    # The SDK seals the state, and refuses a changed one before the tool runs.
    @server.tool("test_input_required_result_tampered_state", description="Ask, and keep state.")
    @server.tool(description="Ask, and keep state.")
    def test_input_required_result_request_state(
        ctx: Context[Any, Any],
    ) -> str | InputRequiredResult:
        if ctx.request_state == "asked" and "confirm" in _answers(ctx):
            return "state-ok"
        confirm = _form("Please confirm", "ok", "boolean")
        return InputRequiredResult(input_requests={"confirm": confirm}, request_state="asked")

    @server.tool(description="Ask three things at once.")
    def test_input_required_result_multiple_inputs(
        ctx: Context[Any, Any],
    ) -> str | InputRequiredResult:
        wanted: types.InputRequests = {
            "user_name": name,
            "greeting": greeting,
            "client_roots": roots,
        }
        if ctx.request_state == "asked" and wanted.keys() <= _answers(ctx).keys():
            return f"Thank you, {_filled(ctx, 'user_name', 'name')}."
        return InputRequiredResult(input_requests=wanted, request_state="asked")

    @server.tool(description="Ask two things, one after the other.")
    def test_input_required_result_multi_round(ctx: Context[Any, Any]) -> str | InputRequiredResult:
        known = (ctx.request_state or "").removeprefix("name:") or _filled(ctx, "step1", "name")
        if not known:
            first = _form("Step 1: What is your name?", "name")
            return InputRequiredResult(input_requests={"step1": first}, request_state="name:")
        if color := _filled(ctx, "step2", "color"):
            return f"{known} likes {color}."
        second = _form("Step 2: What is your favorite color?", "color")
        return InputRequiredResult(input_requests={"step2": second}, request_state=f"name:{known}")

    @server.tool(description="Ask only in the ways that the client declared.")
    def test_input_required_result_capabilities(
        ctx: Context[Any, Any],
    ) -> str | InputRequiredResult:
        declared = ctx.client_capabilities or types.ClientCapabilities()
        wanted: types.InputRequests = {}
        if declared.elicitation is not None:
            wanted["user_name"] = name
        if declared.sampling is not None:
            wanted["greeting"] = greeting
        if wanted.keys() <= _answers(ctx).keys():
            return f"{len(wanted)} answered."
        return InputRequiredResult(input_requests=wanted)

    def sample_greeting() -> Sample:
        return Sample(greeting.params.messages, max_tokens=50)

    @server.tool(description="Need sampling, so that the SDK refuses a client without it.")
    def test_missing_capability(
        answer: Annotated[types.CreateMessageResult, Resolve(sample_greeting)],
    ) -> str:
        return f"{answer.model} answered."

    @server.prompt(description="A prompt that asks for its context.")
    def test_input_required_result_prompt(ctx: Context[Any, Any]) -> str | InputRequiredResult:
        if given := _filled(ctx, "user_context", "context"):
            return f"Use this context: {given}"
        question = _form("What context should the prompt use?", "context")
        return InputRequiredResult(input_requests={"user_context": question})


def _form(message: str, field: str, kind: str = "string") -> types.ElicitRequest:
    form = {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}
    params = types.ElicitRequestFormParams(message=message, requested_schema=form)
    return types.ElicitRequest(params=params)


def _sampling(text: str, max_tokens: int) -> types.CreateMessageRequest:
    message = types.SamplingMessage(role="user", content=types.TextContent(text=text))
    params = types.CreateMessageRequestParams(messages=[message], max_tokens=max_tokens)
    return types.CreateMessageRequest(params=params)


def _answers(ctx: Context[Any, Any]) -> types.InputResponses:
    return ctx.input_responses or {}


def _filled(ctx: Context[Any, Any], key: str, field: str) -> object:
    match _answers(ctx).get(key):
        case types.ElicitResult(action="accept", content=dict(content)):
            return content.get(field)
    return None
