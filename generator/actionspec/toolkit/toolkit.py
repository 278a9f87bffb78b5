"""The toolkit: definitions to give a model, and its calls sent through the pipeline."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ..context import Caller
from ..contract import Action, no_such_action
from ..errors import ActionError, InvalidInput, Refusal
from ..pipeline.calls import (
    Answer,
    Approval,
    ApprovalRequest,
    Call,
    Failure,
    Outcome,
    Pending,
    Refused,
    Success,
    approve,
)
from ..pipeline.server import Server, turned_away
from ..schema.part import Part
from ..schema.walk import Schema
from ..text import jsontext
from ..typed.decode import decoder
from ..typed.results import Results
from .read_back import read_back
from .strict import ANTHROPIC, OPENAI, Mode, strict_schema

if TYPE_CHECKING:
    from anthropic.types import ToolParam
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

Stricter: TypeAlias = Callable[[str, Action, Any], bool]
"""Given an action's name, its contract and the typed input: whether to ask."""


@dataclass(frozen=True)
class ToolResult:
    json: str
    """What the model reads: the result, or the error."""
    value: Any = None
    """The result as its generated type."""
    error: ActionError | None = None
    approval: ApprovalRequest | None = None
    """Set when the call waits. Show its `message`, then give it to `Toolkit.answer`."""

    @property
    def ok(self) -> bool:
        return self.error is None


@dataclass(frozen=True)
class _Tool:
    server: Server[Any]
    results: Results
    name: str
    rules: tuple[Stricter, ...] = ()

    @property
    def action(self) -> Action:
        return self.server.actions[self.name]

    @cached_property
    def input(self) -> Part:
        return Part(self.action.input)

    def as_sent(self, request: ApprovalRequest) -> Any:
        """If the host has edited what was shown, that is sent instead, and the seal refuses it."""
        unedited = request.sent is not None and (
            decoder(self.input, Any)(request.sent) == request.arguments
        )
        return deepcopy(request.sent if unedited else request.arguments)

    async def run(self, arguments: Any, caller: Caller | None, approval: Approval) -> ToolResult:
        def stricter(typed: Any) -> bool:
            return any(rule(self.name, self.action, typed) for rule in self.rules)

        approval = replace(approval, stricter=stricter)
        call = Call(self.name, arguments, caller, approval=approval, surface="toolkit")
        return self.result(await self.server.call(call))

    def result(self, outcome: Outcome) -> ToolResult:
        if isinstance(outcome, Success):
            annotation = self.server.bindings[self.name].success
            return ToolResult(
                outcome.text, self.results.success(self.name, annotation, outcome.value)
            )
        if isinstance(outcome, Pending):
            return replace(self.result(outcome.failure), approval=outcome.request)
        return ToolResult(outcome.text, None, self.results.error(outcome.body))


class Toolkit:
    """The actions of one or more servers or toolkits. Use it with `async with`.

    Args:
        actions: Offer only these.
        read_only: Offer only the read-only ones.
        needs_approval: Asks for more calls than the contract does. It cannot ask for fewer.
    """

    def __init__(
        self,
        *sources: "Server[Any] | Toolkit",
        actions: Iterable[str] | None = None,
        read_only: bool = False,
        needs_approval: Stricter | None = None,
    ) -> None:
        offered = [tool for source in sources for tool in _tools_of(source)]
        names = [tool.name for tool in offered]
        wanted = set(names if actions is None else actions)
        if unknown := sorted(wanted.difference(names)):
            raise ValueError(no_such_action(unknown[0], names))
        self._tools: dict[str, _Tool] = {}
        for tool in offered:
            if tool.name in wanted and (tool.action.read_only or not read_only):
                if (name := _api_name(tool.name)) in self._tools:
                    servers = [t.server.contract.server.name for t in (self._tools[name], tool)]
                    raise ValueError(f"two tools are named `{name}`, in " + " and ".join(servers))
                rules = (*tool.rules, needs_approval) if needs_approval else tool.rules
                self._tools[name] = replace(tool, rules=rules)
        self._entered: list[AsyncExitStack] = []

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for server in dict.fromkeys(tool.server for tool in self._tools.values()):
                await stack.enter_async_context(server.running())
            self._entered.append(stack.pop_all())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._entered.pop().aclose()

    @property
    def actions(self) -> dict[str, Action]:
        """By the name that a model is given."""
        return {name: tool.action for name, tool in self._tools.items()}

    def anthropic_tools(self, *, strict: bool = False) -> "list[ToolParam]":
        """For the Messages API."""
        tools: list[ToolParam] = []
        for name, description, schema in self._definitions(ANTHROPIC if strict else None):
            tools.append({"name": name, "description": description, "input_schema": schema})
            if strict:
                tools[-1]["strict"] = True
        return tools

    def openai_tools(self, *, strict: bool = False) -> "list[FunctionToolParam]":
        """For the Responses API."""
        return [
            {
                "type": "function",
                "name": name,
                "description": about,
                "parameters": schema,
                "strict": strict,
            }
            for name, about, schema in self._definitions(OPENAI if strict else None)
        ]

    def openai_chat_tools(self, *, strict: bool = False) -> "list[ChatCompletionFunctionToolParam]":
        """For the Chat Completions API."""
        return [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": about,
                    "parameters": schema,
                    "strict": strict,
                },
            }
            for name, about, schema in self._definitions(OPENAI if strict else None)
        ]

    async def call(
        self,
        name: str,
        arguments: Any,
        *,
        caller: Caller | None = None,
        approved: bool | None = None,
    ) -> ToolResult:
        """Run a model's call, whose arguments are JSON text or already parsed.

        `approved` is for a framework that keeps approvals itself: whether it has one for this call.
        It repeats a call that waited, so that call gets no token for `answer`.
        """
        if (tool := self._tools.get(name)) is None:
            return self._unknown(name)
        if isinstance(arguments, str | bytes):
            try:
                arguments = json.loads(arguments or "{}")
            except (ValueError, RecursionError):
                refusal = turned_away(tool.action, caller)
                return tool.result(
                    Failure.of(refusal or InvalidInput.as_a_whole("must be valid JSON"))
                )
        if jsontext.flaw(arguments) is None:
            # The copy keeps a handler from changing the conversation's own record of the call.
            arguments = read_back(tool.input, deepcopy(arguments))
        if approved is None:
            return await tool.run(arguments, caller, Approval(can_return=True))
        ask = approve if approved is True else _defer
        return await tool.run(arguments, caller, Approval(ask=ask, repeats=True))

    async def answer(
        self, request: ApprovalRequest, approved: bool, *, caller: Caller | None = None
    ) -> ToolResult:
        """Finish a call that waited. It runs only on True, for the same caller, and only once."""
        if (tool := self._tools.get(_api_name(request.action))) is None:
            return self._unknown(request.action)
        answer = Answer(request.token, approved)
        return await tool.run(tool.as_sent(request), caller, Approval(answer=answer))

    def _definitions(self, mode: Mode | None) -> Iterator[tuple[str, str, Schema]]:
        for name, action in self.actions.items():
            schema = strict_schema(action.input, mode) if mode else action.input
            yield name, action.description, deepcopy(schema)

    def _unknown(self, name: str) -> ToolResult:
        error = Refusal(no_such_action(name, self._tools))
        return ToolResult(jsontext.dumps(error.body()), error=error)


async def _defer(request: ApprovalRequest) -> bool:
    raise Refused(Pending(request))


def _tools_of(source: "Server[Any] | Toolkit") -> Iterable[_Tool]:
    if isinstance(source, Toolkit):
        return source._tools.values()
    results = Results(source.contract, source.errors)
    return [_Tool(source, results, name) for name in source.actions]


def _api_name(action: str) -> str:
    """Model APIs take no dot, and at most 64 characters."""
    return action.replace(".", "_")[:64]
