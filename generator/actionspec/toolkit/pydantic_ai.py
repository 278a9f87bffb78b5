"""A toolkit as a pydantic-ai toolset. Needs the `pydantic-ai` extra."""

import base64
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar, get_args

from pydantic_ai import AbstractToolset, ApprovalRequired, RunContext, ToolDefinition, ToolsetTool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import BinaryContent, DocumentMediaType, InstructionPart
from pydantic_core import SchemaValidator, core_schema

from ..context import Caller
from ..mcp.content import text_of
from .toolkit import Toolkit

Deps = TypeVar("Deps")

_THE_PIPELINE_VALIDATES = SchemaValidator(core_schema.any_schema())
# `BinaryContent.is_document` is true of archives and of unknown bytes too.
_DOCUMENTS = get_args(DocumentMediaType)


class ActionToolset(AbstractToolset[Deps]):
    """A toolkit as a toolset of a pydantic-ai agent.

    `caller` reads who is calling from each run's context, so one agent can serve many users.
    A call that needs approval ends the run with `DeferredToolRequests`, whose metadata holds the
    question under "message".
    """

    def __init__(
        self,
        toolkit: Toolkit,
        *,
        caller: Callable[[RunContext[Deps]], Caller | None] = lambda ctx: None,
        id: str | None = None,
    ) -> None:
        self._toolkit, self._caller, self._id = toolkit, caller, id

    @property
    def id(self) -> str | None:
        return self._id

    async def __aenter__(self) -> Self:
        await self._toolkit.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._toolkit.__aexit__(*details)

    async def get_instructions(self, ctx: RunContext[Deps]) -> InstructionPart | None:
        instructions = self._toolkit.instructions
        return InstructionPart(content=instructions, dynamic=False) if instructions else None

    async def get_tools(self, ctx: RunContext[Deps]) -> dict[str, ToolsetTool[Deps]]:
        return {
            name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=name,
                    description=action.served_description,
                    parameters_json_schema=action.input,
                ),
                max_retries=1,
                args_validator=_THE_PIPELINE_VALIDATES,
            )
            for name, action in self._toolkit.offered(self._caller(ctx)).items()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Deps], tool: ToolsetTool[Deps]
    ) -> str | BinaryContent | list[str | BinaryContent]:
        result = await self._toolkit.call(
            name, tool_args, caller=self._caller(ctx), approved=ctx.tool_call_approved
        )
        if result.approval:
            raise ApprovalRequired(metadata={"message": result.approval.message})
        if not result.ok:
            raise ToolFailed(result.json)
        parts = [_part(block) for block in result.content]
        return parts[0] if len(parts) == 1 else parts


def _part(block: Mapping[str, Any]) -> str | BinaryContent:
    """A content block as pydantic-ai sends it to a model."""
    inner = block.get("resource", block)
    if (data := inner.get("data", inner.get("blob"))) is None:
        return text_of(block)
    media_type = inner.get("mimeType", "application/octet-stream")
    binary = BinaryContent.narrow_type(BinaryContent(base64.b64decode(data), media_type=media_type))
    # A model API refuses the whole request over a kind of file that no model reads.
    readable = binary.is_image or binary.is_audio or binary.is_video or media_type in _DOCUMENTS
    return binary if readable else text_of(block)
