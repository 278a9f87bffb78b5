"""The toolkit: definitions to give a model, and its calls sent through the pipeline."""

from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..context import Caller
from ..contract import SEARCH_TOOLS, Action, current_name, no_such_action, selector
from ..contract.results import Results
from ..errors import BuiltInError, InvalidInput, Refusal
from ..mcp.search import Search
from ..mcp.tools import offered
from ..pipeline.calls import (
    Approval,
    ApprovalAnswer,
    ApprovalRequest,
    Pending,
    Refused,
    Success,
    approve,
)
from ..pipeline.server import Server
from ..schema.node import SchemaNode
from ..schema.walk import Schema
from .strict import ANTHROPIC, OPENAI, Mode, strict_schemas
from .tool import ApprovalRule, Tool, ToolResult, parse_arguments

if TYPE_CHECKING:
    from anthropic.types import ToolParam
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam


class _Definition(NamedTuple):
    name: str
    description: str
    schema: Schema
    strict: bool


class Toolkit:
    """The actions of one or more servers or toolkits, as a model's tools. Use `async with`.

    Args:
        actions: Offer only these.
        read_only: Offer only the read-only ones.
        needs_approval: Asks for more calls than the contract does. It cannot ask for fewer.
        search: Whether the search tools stand in for the actions. By default, each source decides.
    """

    def __init__(
        self,
        *sources: "Server[Any] | Toolkit",
        actions: Iterable[str] | None = None,
        read_only: bool = False,
        needs_approval: ApprovalRule | None = None,
        search: bool | None = None,
    ) -> None:
        tools = [tool for source in sources for tool in _tools_of(source)]
        known = {tool.name: tool.action for tool in tools}
        actions = actions and [current_name(known, name) for name in actions]
        selects = selector(known, actions, read_only=read_only)
        rules = (needs_approval,) if needs_approval else ()
        self._tools = _by_api_name(
            replace(t, rules=t.rules + rules, searched=t.searched if search is None else search)
            for t in tools
            if selects(t.name, t.action)
        )
        self._searched = {name: t.action for name, t in self._tools.items() if t.searched}
        if self._searched and (taken := self._tools.keys() & SEARCH_TOOLS):
            raise ValueError(f"`{min(taken)}` is the name of an action and of a search tool")
        self._servers = list(dict.fromkeys(tool.server for tool in self._tools.values()))
        self._ignored = {key for s in self._servers for key in s.contract.server.ignore_arguments}
        self._entered: list[AsyncExitStack] = []

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            for server in self._servers:
                await stack.enter_async_context(server.running())
            self._entered.append(stack.pop_all())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._entered.pop().aclose()

    @property
    def actions(self) -> dict[str, Action]:
        """Every action that can be called, by the name that a model is given."""
        return {name: tool.action for name, tool in self._tools.items()}

    @property
    def instructions(self) -> str | None:
        """The servers' `instructions`, for the model's system prompt."""
        texts = dict.fromkeys(server.contract.server.instructions for server in self._servers)
        return "\n\n".join(filter(None, texts)) or None

    def offered(self, caller: Caller | None = None) -> dict[str, Action]:
        """The tools that this caller's model is shown, by name, the search tools included."""
        shown = self._visible(caller)
        listed = {name: action for name, action in shown.items() if name not in self._searched}
        searched = {name: action for name, action in shown.items() if name in self._searched}
        return listed | offered(searched, search=bool(self._searched))

    def anthropic_tools(
        self, *, strict: bool = False, caller: Caller | None = None
    ) -> "list[ToolParam]":
        """The definitions for Anthropic's Messages API."""
        tools: list[ToolParam] = []
        for name, about, schema, is_strict in self._definitions(ANTHROPIC, strict, caller):
            tools.append({"name": name, "description": about, "input_schema": schema})
            if is_strict:
                tools[-1]["strict"] = True
        return tools

    def openai_tools(
        self, *, strict: bool = False, caller: Caller | None = None
    ) -> "list[FunctionToolParam]":
        """The definitions for OpenAI's Responses API."""
        return [
            {
                "type": "function",
                "name": name,
                "description": about,
                "parameters": schema,
                "strict": is_strict,
            }
            for name, about, schema, is_strict in self._definitions(OPENAI, strict, caller)
        ]

    def openai_chat_tools(
        self, *, strict: bool = False, caller: Caller | None = None
    ) -> "list[ChatCompletionFunctionToolParam]":
        """The definitions for OpenAI's Chat Completions API."""
        return [
            {
                "type": "function",
                "function": {
                    "name": name,
                    "description": about,
                    "parameters": schema,
                    "strict": is_strict,
                },
            }
            for name, about, schema, is_strict in self._definitions(OPENAI, strict, caller)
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
        approval = Approval(can_return=True)
        if approved is not None:
            approval = Approval(ask=approve if approved is True else _defer, repeats=True)
        if self._searched and name in SEARCH_TOOLS:
            return await self._call_search_tool(name, arguments, caller, approval)
        if (tool := self._tools.get(name) or self._by_alias(name)) is None:
            return self._unknown(name, caller)
        return await tool.call(arguments, caller, approval)

    async def answer(
        self, request: ApprovalRequest, approved: bool, *, caller: Caller | None = None
    ) -> ToolResult:
        """Finish a call that waited. It runs only on True, for the same caller, and only once."""
        if (tool := self._tools.get(_api_name(request.action))) is None:
            return self._unknown(request.action, caller)
        return await tool.resume(
            request, caller, Approval(answer=ApprovalAnswer(request.token, approved))
        )

    async def _call_search_tool(
        self, name: str, arguments: Any, caller: Caller | None, approval: Approval
    ) -> ToolResult:
        async def run(action: str, arguments: Any) -> ToolResult:
            return await self._tools[action].call(arguments, caller, approval)

        async def refuse(action: str, arguments: Any, error: BuiltInError) -> ToolResult:
            # A search tool belongs to no server, so its own errors have no audit trail.
            tool = self._tools.get(action)
            return await tool.refuse(arguments, caller, error) if tool else ToolResult.failed(error)

        try:
            arguments = parse_arguments(SchemaNode(self._search.tools[name].input), arguments)
        except InvalidInput as error:
            return ToolResult.failed(error)
        answer = await self._search.dispatch(
            name, arguments, caller, visible=self._visible, run=run, refuse=refuse
        )
        if isinstance(answer, Success):
            return ToolResult(answer.text, deepcopy(answer.value))
        return answer

    @cached_property
    def _search(self) -> Search:
        return Search(self._searched, self._ignored)

    def _visible(self, caller: Caller | None) -> dict[str, Action]:
        permitted = {server: server.permitted(caller) for server in self._servers}
        return {name: t.action for name, t in self._tools.items() if t.name in permitted[t.server]}

    def _definitions(
        self, mode: Mode, strict: bool, caller: Caller | None
    ) -> Iterator[_Definition]:
        tools = self.offered(caller)
        inputs = [action.input for action in tools.values()]
        forms = strict_schemas(inputs, mode) if strict else [None] * len(inputs)
        for (name, action), form in zip(tools.items(), forms, strict=True):
            schema = deepcopy(form or action.input)
            yield _Definition(name, action.served_description, schema, form is not None)

    def _by_alias(self, name: str) -> Tool | None:
        """None if several servers have this alias, since each could be meant."""
        found = [t for t in self._tools.values() if name in map(_api_name, t.action.aliases)]
        return found[0] if len(found) == 1 else None

    def _unknown(self, name: str, caller: Caller | None) -> ToolResult:
        known = self._visible(caller) | self.offered(caller)
        return ToolResult.failed(Refusal(no_such_action(name, known)))


async def _defer(request: ApprovalRequest) -> bool:
    raise Refused(Pending(request))


def _tools_of(source: "Server[Any] | Toolkit") -> Iterable[Tool]:
    if isinstance(source, Toolkit):
        return source._tools.values()
    results = Results(source.contract, source.errors)
    names = (name for name, action in source.actions.items() if action.tool)
    return [Tool(source, results, name, source.search) for name in names]


def _by_api_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        if (name := _api_name(tool.name)) in named:
            servers = [each.server.contract.server.name for each in (named[name], tool)]
            raise ValueError(f"two tools are named `{name}`, in " + " and ".join(servers))
        named[name] = tool
    return named


def _api_name(action: str) -> str:
    """Model APIs take no dot, and at most 64 characters."""
    return action.replace(".", "_")[:64]
