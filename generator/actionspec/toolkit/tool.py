"""One action as a toolkit's tool, and what a call of it gives."""

import json
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

from .. import jsontext
from ..context import Caller
from ..contract import Action
from ..contract.access import access_error
from ..contract.results import Results
from ..errors import ActionError, BuiltInError, InvalidInput
from ..mcp.content import success_result, text_block, text_of
from ..mcp.protocol import NEWEST
from ..models.decode import decoder
from ..pipeline.calls import (
    Approval,
    ApprovalRequest,
    Call,
    Failure,
    Outcome,
    Pending,
    Success,
    as_failure,
)
from ..pipeline.server import Server
from ..schema.node import SchemaNode
from ..schema.redact import redact_fields
from ..schema.walk import Schema
from .read_back import read_back

ApprovalRule: TypeAlias = Callable[[str, Action, Any], bool]
"""Given an action's name, its contract and the typed input: whether to ask for approval."""


@dataclass(frozen=True)
class ToolResult:
    """What a toolkit's call gave: a result, an error, or an approval question that waits."""

    json: str
    """The result or the error, as JSON text."""
    value: Any = None
    """The result as its generated type."""
    error: ActionError | None = None
    approval: ApprovalRequest | None = None
    """Set when the call waits. Show its `message`, then give it to `Toolkit.answer`."""
    _blocks: Sequence[dict[str, Any]] = ()
    _output: Schema | None = None

    @classmethod
    def failed(cls, error: BuiltInError) -> Self:
        return cls(Failure.of(error).text, error=error)

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def content(self) -> list[dict[str, Any]]:
        """The result or the error as MCP's content blocks, with its images, audio and files."""
        return list(self._blocks) or [text_block(self.json)]

    @property
    def text(self) -> str:
        """What the model should read: JSON, but a `text` bare, and a note for each binary value."""
        return "\n".join(map(text_of, self.content))

    def __repr__(self) -> str:
        if self.error is None:
            value = redact_fields(SchemaNode(self._output or {}), jsontext.loads(self.json))
            return f"ToolResult(value={value!r})"
        return f"ToolResult(error={self.json}, approval={self.approval!r})"


@dataclass(frozen=True)
class Tool:
    """An action of one server, with the stricter approval rules of the toolkits that hold it."""

    server: Server[Any]
    results: Results
    name: str
    searched: bool
    """Whether the search tools stand in for it."""
    rules: tuple[ApprovalRule, ...] = ()

    @property
    def action(self) -> Action:
        return self.server.actions[self.name]

    @cached_property
    def _input(self) -> SchemaNode:
        return SchemaNode(self.action.input)

    async def call(self, arguments: Any, caller: Caller | None, approval: Approval) -> ToolResult:
        """Run a model's call, whose arguments may be JSON text, and in a strict mode's form."""
        try:
            arguments = parse_arguments(self._input, arguments)
        except InvalidInput as error:
            return await self.refuse(arguments, caller, error)
        return await self._run(arguments, caller, approval)

    async def resume(
        self, request: ApprovalRequest, caller: Caller | None, approval: Approval
    ) -> ToolResult:
        """If the host has edited what was shown, that is sent instead, and the seal refuses it."""
        unedited = request.sent is not None and request.arguments == redact_fields(
            self._input, decoder(self._input, Any)(request.sent)
        )
        arguments = deepcopy(request.sent if unedited else request.arguments)
        return await self._run(arguments, caller, approval)

    async def refuse(
        self, arguments: Any, caller: Caller | None, error: BuiltInError
    ) -> ToolResult:
        """End a call that cannot reach the pipeline. An access error takes precedence."""
        call = Call(self.name, arguments, caller, surface="toolkit")
        return self._result(
            await self.server.refuse(call, access_error(self.action, caller) or error)
        )

    async def _run(self, arguments: Any, caller: Caller | None, approval: Approval) -> ToolResult:
        def stricter(typed: Any) -> bool:
            return any(rule(self.name, self.action, typed) for rule in self.rules)

        approval = replace(approval, stricter=stricter)
        call = Call(self.name, arguments, caller, approval=approval, surface="toolkit")
        return self._result(await self.server.call(call))

    def _result(self, outcome: Outcome) -> ToolResult:
        if isinstance(outcome, Pending):
            return replace(self._result(as_failure(outcome)), approval=outcome.request)
        if not isinstance(outcome, Success):
            failure = as_failure(outcome)
            return ToolResult(failure.text, error=self.results.error(failure.body))
        annotation = self.server.code[self.name].success
        return ToolResult(
            outcome.text,
            self.results.success(self.name, annotation, outcome.value),
            _blocks=success_result(self.action, outcome, NEWEST)["content"],
            _output=self.action.output,
        )


def parse_arguments(input: SchemaNode, arguments: Any) -> Any:
    """A model's arguments, parsed and read back. Raises InvalidInput for text that is not JSON."""
    if isinstance(arguments, str | bytes):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            raise InvalidInput.as_a_whole("must be valid JSON") from None
    if jsontext.why_not_json(arguments):
        return arguments
    # The copy keeps a handler from changing the conversation's own record of the call.
    return read_back(input, deepcopy(arguments))
