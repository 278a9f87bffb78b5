"""What each search tool answers, on MCP and in the toolkit alike."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from ... import jsontext
from ...context import Caller
from ...contract import Action, no_such_action
from ...contract.access import access_error
from ...errors import InvalidInput, Refusal
from ...schema.explain import Reporter
from ...schema.node import SchemaNode
from ..tools import READ, SEARCH, WRITE, search_tools

if TYPE_CHECKING:
    from .index import Index

MAX_RESULTS = 10
_SUMMARY_BYTES = 200


class Forwarded(NamedTuple):
    """The call of an action that `read_action` or `write_action` names."""

    action: str
    arguments: Any
    refusal: Refusal | None
    """Set if the action is of the other tool's kind, and so must not run."""


def forwarded(
    actions: Mapping[str, Action], tool: str, arguments: Any, ignored: Collection[str]
) -> Forwarded | None:
    """The call that a search tool's call stands for. None if it is malformed or names no action.

    `ignored` holds the root keys that the server drops from every call.
    """
    if tool not in (READ, WRITE) or not isinstance(arguments, dict):
        return None
    name = arguments.get("name")
    action = actions.get(name) if isinstance(name, str) else None
    if action is None or not action.tool or arguments.keys() - {"name", "arguments", *ignored}:
        return None
    inner = arguments.get("arguments")
    if inner is None or inner == "":
        inner = {}
    elif isinstance(inner, str):
        # Text that is not JSON goes on as it is, to be refused once the caller has been checked.
        with suppress(ValueError):
            inner = jsontext.loads(inner)
    right = READ if action.read_only else WRITE
    if tool == right:
        return Forwarded(str(name), inner, None)
    kind = "is read-only" if action.read_only else "is not read-only"
    refusal = Refusal(f"`{name}` {kind}, so call it with {right}.", suggested_tool=right)
    return Forwarded(str(name), inner, refusal)


class Search:
    """Answers each call of a search tool that is not forwarded to an action."""

    def __init__(self, actions: Mapping[str, Action], ignored: Collection[str]) -> None:
        self._actions = {name: action for name, action in actions.items() if action.tool}
        self._ignored = ignored
        self.tools = search_tools(self._actions.values())
        self._inputs = {name: SchemaNode(tool.input) for name, tool in self.tools.items()}

    def answer(
        self, tool: str, arguments: Any, caller: Caller | None, shown: Collection[str]
    ) -> dict[str, Any]:
        """The tool's result, or else it raises a built-in error for the caller to read.

        `shown` names the actions that this caller may be told about.
        """
        arguments = self._accepted(tool, arguments)
        if tool == SEARCH:
            return self._search(arguments["query"], shown)
        return self._describe(arguments["name"], caller, shown)

    def _accepted(self, tool: str, arguments: Any) -> dict[str, Any]:
        part = self._inputs[tool]
        if isinstance(arguments, dict):
            arguments = {
                key: value
                for key, value in arguments.items()
                if key in part.fields or key not in self._ignored
            }
        if problem := jsontext.why_not_json(arguments):
            raise InvalidInput.as_a_whole(problem)
        if not part.accepts(arguments):
            raise InvalidInput(Reporter(part).issues(arguments)[0])
        accepted: dict[str, Any] = arguments
        return accepted

    def _search(self, query: str, shown: Collection[str]) -> dict[str, Any]:
        if names := self._index.best(query, shown, MAX_RESULTS):
            return {"actions": [_summary(name, self._actions[name]) for name in names]}
        hint = "No action matches. Say what you want to do, with a verb and the thing it acts on."
        if topics := self._index.topics(shown):
            hint += f" Words that this server's actions use: {', '.join(topics)}."
        return {"actions": [], "hint": hint}

    def _describe(self, name: str, caller: Caller | None, shown: Collection[str]) -> dict[str, Any]:
        """`read_action` and `write_action` come here only with a name that no action has."""
        if (action := self._actions.get(name)) is None:
            known = [each for each in self._actions if each in shown]
            raise Refusal(no_such_action(name, known), suggested_tool=SEARCH)
        if name not in shown and (refusal := access_error(action, caller)):
            raise refusal
        entry = action.as_tool(name)
        entry.pop("icons", None)
        entry.pop("_meta", None)
        return entry | {
            "readOnly": action.read_only,
            "callWith": READ if action.read_only else WRITE,
        }

    @cached_property
    def _index(self) -> "Index":
        from .index import Index

        return Index(self._actions)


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
