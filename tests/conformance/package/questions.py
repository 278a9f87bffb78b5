"""Tools that send the client a request in the middle of a call, as the 2025 revisions allow."""

import json
from typing import Any

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context


def add_questions(server: MCPServer[Any]) -> None:
    @server.tool(description="Ask the client's model.")
    async def test_sampling(prompt: str, ctx: Context[Any, Any]) -> str:
        message = types.SamplingMessage(role="user", content=types.TextContent(text=prompt))
        answer = await ctx.request_context.session.create_message(
            [message], max_tokens=100, related_request_id=ctx.request_id
        )
        assert isinstance(answer.content, types.TextContent)
        return f"LLM response: {answer.content.text}"

    @server.tool(description="Ask who the user is.")
    async def test_elicitation(message: str, ctx: Context[Any, Any]) -> str:
        fields = {
            "username": {"type": "string", "description": "User's response"},
            "email": {"type": "string", "description": "User's email address"},
        }
        return f"User response: {await _ask(ctx, message, fields, required=list(fields))}"

    @server.tool(description="Show a form with a default of each type.")
    async def test_elicitation_sep1034_defaults(ctx: Context[Any, Any]) -> str:
        states = ["active", "inactive", "pending"]
        fields = {
            "name": {"type": "string", "default": "John Doe"},
            "age": {"type": "integer", "default": 30},
            "score": {"type": "number", "default": 95.5},
            "status": {"type": "string", "enum": states, "default": "active"},
            "verified": {"type": "boolean", "default": True},
        }
        return f"Elicitation completed: {await _ask(ctx, 'Check these.', fields)}"

    @server.tool(description="Show a form with each kind of choice.")
    async def test_elicitation_sep1330_enums(ctx: Context[Any, Any]) -> str:
        plain = {"type": "string", "enum": ["option1", "option2", "option3"]}
        titled = [{"const": f"value{n}", "title": f"Choice {n}"} for n in (1, 2, 3)]
        fields = {
            "untitledSingle": plain,
            "titledSingle": {"type": "string", "oneOf": titled},
            "legacyEnum": {
                "type": "string",
                "enum": ["opt1", "opt2", "opt3"],
                "enumNames": ["Option One", "Option Two", "Option Three"],
            },
            "untitledMulti": {"type": "array", "items": plain},
            "titledMulti": {"type": "array", "items": {"anyOf": titled}},
        }
        return f"Elicitation completed: {await _ask(ctx, 'Choose.', fields)}"


async def _ask(ctx: Context[Any, Any], message: str, fields: object, **keywords: object) -> str:
    form = {"type": "object", "properties": fields, **keywords}
    answer = await ctx.request_context.session.elicit_form(message, form, ctx.request_id)
    return f"action={answer.action}, content={json.dumps(answer.content)}"
