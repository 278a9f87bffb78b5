"""A server's answer to one request, with what a test most often wants from it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from ..client.remote import error_in
from ..mcp.content import JSON_TYPE, success_value, text_block

Message: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """The response to a request, such as a tool call, a resource read or a prompt."""

    message: Message
    """The JSON-RPC response, as it came."""
    is_text: bool = False
    """Whether the result is known to be a string, even if it reads as JSON."""

    @property
    def result(self) -> Message:
        result: Message = self.message.get("result", {})
        return result

    @property
    def ok(self) -> bool:
        return "result" in self.message and not self.result.get("isError")

    @property
    def text(self) -> str:
        """The text that a model would read, with a line break between blocks."""
        if "error" in self.message:
            return str(self.message["error"]["message"])
        result = self.result
        blocks = [message["content"] for message in result.get("messages", ())]
        blocks += [*result.get("content", ()), *result.get("contents", ())]
        return "\n".join(block["text"] for block in blocks if "text" in block)

    @property
    def value(self) -> Any:
        """The structured result. Where there is none, what the content holds, as plain JSON."""
        if not self.ok:
            raise AssertionError(f"the call failed: {self.text}")
        if "structuredContent" in self.result:
            return self.result["structuredContent"]
        if "content" in self.result:
            return success_value(self.result, is_text=self.is_text)
        is_json = [part.get("mimeType") for part in self.result.get("contents", ())] == [JSON_TYPE]
        return success_value({"content": [text_block(self.text)]}, is_text=not is_json)

    @property
    def error(self) -> Message:
        """The error object, with its `_tag`."""
        if self.ok or (body := error_in(self.text)) is None:
            raise AssertionError(f"the reply is not an action's error: {self.message}")
        return body
