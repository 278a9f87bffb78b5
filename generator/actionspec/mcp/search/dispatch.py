"""Handling a call of a search tool, for MCP and the toolkit."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from ... import jsontext
from ...context import Caller
from ...contract import Action, current_name, no_such_action
from ...contract.access import access_error
from ...errors import BuiltInError, InvalidInput, Refusal
from ...pipeline.calls import Success
from ...schema.explain import Reporter
from ...schema.node import SchemaNode
from ..tools import READ, SEARCH, WRITE, search_tools

if TYPE_CHECKING:
    from .index import Index

MAX_RESULTS = 10
_SUMMARY_BYTES = 200


Result = TypeVar("Result")


def target_call(
    actions: Mapping[str, Action], tool: str, arguments: Any, ignored: Collection[str]
) -> tuple[str, Any] | None:
    """The action and arguments that a `read_action` or `write_action` call names.

    None if the call is malformed or names no action. `ignored` holds the root keys that the server
    drops from every call.
    """
    if tool not in (READ, WRITE) or not isinstance(arguments, dict):
        return None
    name = arguments.get("name")
    action = actions.get(name := current_name(actions, name)) if isinstance(name, str) else None
    if action is None or not action.tool or arguments.keys() - {"name", "arguments", *ignored}:
        return None
    inner = arguments.get("arguments")
    if inner is None or inner == "":
        inner = {}
    elif isinstance(inner, str):
        # Text that is not JSON goes on as it is, to be refused once the caller has been checked.
        with suppress(ValueError):
            inner = jsontext.loads(inner)
    return str(name), inner


class Search:
    """Handles the calls of the search tools."""

    def __init__(self, actions: Mapping[str, Action], ignored: Collection[str]) -> None:
        self._actions = {name: action for name, action in actions.items() if action.tool}
        self._ignored = ignored
        self.tools = search_tools(self._actions.values())
        self._inputs = {name: SchemaNode(tool.input) for name, tool in self.tools.items()}

    async def dispatch(
        self,
        tool: str,
        arguments: Any,
        caller: Caller | None,
        *,
        visible: Callable[[Caller | None], Collection[str]],
        run: Callable[[str, Any], Awaitable[Result]],
        refuse: Callable[[str, Any, BuiltInError], Awaitable[Result]],
    ) -> Success | Result:
        """Answer a search tool's call, or hand it to the surface's `run` or `refuse`.

        Those two get the name and arguments of the action that the call names, if there is one.
        `visible` gives the actions that a caller may be told about.
        """
        target = target_call(self._actions, tool, arguments, self._ignored)
        if target is None:
            try:
                found = self.answer(tool, arguments, caller, visible(caller))
            except BuiltInError as error:
                return await refuse(tool, arguments, error)
            return Success(found, jsontext.dumps(found))
        name, arguments = target
        action = self._actions[name]
        if tool == (right := _tool_for(action)):
            return await run(name, arguments)
        kind = "is read-only" if action.read_only else "is not read-only"
        wrong_tool = Refusal(f"`{name}` {kind}, so call it with {right}.", suggested_tool=right)
        return await refuse(name, arguments, access_error(action, caller) or wrong_tool)

    def answer(
        self, tool: str, arguments: Any, caller: Caller | None, visible: Collection[str]
    ) -> dict[str, Any]:
        """The result of a call that runs no action. Raises a built-in error for the caller."""
        arguments = self._validate(tool, arguments)
        if tool == SEARCH:
            return self._search(arguments["query"], visible)
        return self._describe(arguments["name"], caller, visible)

    def _validate(self, tool: str, arguments: Any) -> dict[str, Any]:
        schema = self._inputs[tool]
        if isinstance(arguments, dict):
            arguments = {
                key: value
                for key, value in arguments.items()
                if key in schema.fields or key not in self._ignored
            }
        if problem := jsontext.why_not_json(arguments):
            raise InvalidInput.as_a_whole(problem)
        if not schema.accepts(arguments):
            raise InvalidInput(Reporter(schema).issues(arguments)[0])
        accepted: dict[str, Any] = arguments
        return accepted

    def _search(self, query: str, visible: Collection[str]) -> dict[str, Any]:
        if names := self._index.best(query, visible, MAX_RESULTS):
            return {"actions": [_summary(name, self._actions[name]) for name in names]}
        hint = "No action matches. Say what you want to do, with a verb and the thing it acts on."
        if topics := self._index.topics(visible):
            hint += f" Words that this server's actions use: {', '.join(topics)}."
        return {"actions": [], "hint": hint}

    def _describe(
        self, name: str, caller: Caller | None, visible: Collection[str]
    ) -> dict[str, Any]:
        """`read_action` and `write_action` come here only with a name that no action has."""
        name = current_name(self._actions, name)
        if (action := self._actions.get(name)) is None:
            known = [each for each in self._actions if each in visible]
            raise Refusal(no_such_action(name, known), suggested_tool=SEARCH)
        if name not in visible and (refusal := access_error(action, caller)):
            raise refusal
        entry = action.as_tool(name)
        entry.pop("icons", None)
        entry.pop("_meta", None)
        return entry | {"readOnly": action.read_only, "callWith": _tool_for(action)}

    @cached_property
    def _index(self) -> "Index":
        from .index import Index  # Its patterns are slow to compile.

        return Index(self._actions)


def _tool_for(action: Action) -> str:
    return READ if action.read_only else WRITE


def _summary(name: str, action: Action) -> dict[str, Any]:
    """An action in one line, short enough that ten of them stay under 4 KB in any script."""
    line = " ".join(action.description.strip().partition("\n\n")[0].split())
    if action.title and action.title.lower() not in line.lower():
        line = f"{action.title.rstrip('.')}. {line}"
    line = f"Deprecated. {line}" if action.deprecated else line
    short = line[:_SUMMARY_BYTES]
    while len(jsontext.dumps(short).encode()) > _SUMMARY_BYTES:
        short = short[:-1]
    summary = line if short == line else short.rstrip() + "…"
    return {"name": name, "summary": summary, "readOnly": action.read_only}
