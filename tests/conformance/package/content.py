"""The prompts that are more than text, and completions that no enum gives."""

from typing import Any

from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Image, UserMessage

from .media import red_pixel


def add_content(server: MCPServer[Any]) -> None:
    pixel = Image(data=red_pixel(), format="png").to_image_content()

    @server.prompt(description="A resource, and what to do with it.")
    def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
        text = "Embedded resource content for testing."
        contents = types.TextResourceContents(uri=resourceUri, text=text, mime_type="text/plain")
        return [
            UserMessage(types.EmbeddedResource(resource=contents)),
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
