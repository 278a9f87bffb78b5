"""Resources, prompts and completions, and the tools that embed a resource."""

import json
from typing import Any

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Image, UserMessage

from .media import red_pixel


def add_content(server: MCPServer[Any]) -> None:
    pixel = Image(data=red_pixel(), format="png").to_image_content()

    @server.tool(description="Embed a resource.", structured_output=False)
    def test_embedded_resource() -> types.EmbeddedResource:
        return _embedded("test://embedded-resource", "This is an embedded resource content.")

    @server.tool(description="Return text, an image and a resource.", structured_output=False)
    def test_multiple_content_types() -> list[types.ContentBlock]:
        data = json.dumps({"test": "data", "value": 123})
        return [
            types.TextContent(text="Multiple content types test:"),
            pixel,
            _embedded("test://mixed-content-resource", data, "application/json"),
        ]

    @server.resource("test://static-text", description="A sentence.", mime_type="text/plain")
    def static_text() -> str:
        return "This is the content of the static text resource."

    @server.resource("test://static-binary", description="A pixel.", mime_type="image/png")
    def static_binary() -> bytes:
        return red_pixel()

    @server.resource(
        "test://template/{id}/data", description="Data for an id.", mime_type="application/json"
    )
    def data_for_id(id: str) -> str:
        return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})

    @server.prompt(description="One sentence.")
    def test_simple_prompt() -> str:
        return "This is a simple prompt for testing."

    @server.prompt(description="A sentence that quotes its arguments.")
    def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
        return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"

    @server.prompt(description="A resource, and what to do with it.")
    def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
        return [
            UserMessage(_embedded(resourceUri, "Embedded resource content for testing.")),
            UserMessage("Please process the embedded resource above."),
        ]

    @server.prompt(description="An image, and what to do with it.")
    def test_prompt_with_image() -> list[UserMessage]:
        return [UserMessage(pixel), UserMessage("Please analyze the image above.")]

    @server.completion()  # type: ignore[no-untyped-call, untyped-decorator]
    async def complete(
        reference: object, argument: types.CompletionArgument, context: object
    ) -> types.Completion:
        words = ["paris", "park", "party", "testing"]
        return types.Completion(values=[w for w in words if w.startswith(argument.value)])


def _embedded(uri: str, text: str, mime_type: str = "text/plain") -> types.EmbeddedResource:
    contents = types.TextResourceContents(uri=uri, text=text, mime_type=mime_type)
    return types.EmbeddedResource(resource=contents)
