"""Which action a JSON-RPC message is about. HTTP asks before the SDK sees the message."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...contract import SEARCH_TOOLS, WAIT_TOOL, Action
from ...pipeline.server import Server
from ...pipeline.tasks.ids import action_of_task

if TYPE_CHECKING:
    from ..search import Forwarded

_ALWAYS_OPEN = frozenset(
    {"server/discover", "initialize", "ping", "tools/list"}
    | {"notifications/initialized", "notifications/cancelled"}
)
_TASK_METHODS = ("tasks/get", "tasks/update", "tasks/cancel")


def call_of(server: Server[Any], message: Mapping[str, Any]) -> tuple[str, Any] | None:
    """The name and arguments of the action that a message would run, or whose task it is about."""
    match message:
        case {"method": "tools/call", "params": {"name": str(tool)} as params}:
            arguments = params.get("arguments") or {}
            if (action := server.actions.get(tool)) is not None and action.tool:
                return tool, arguments
            if tool == WAIT_TOOL and isinstance(arguments, dict):
                return _task_call(server, arguments.get("id"))
            named = through_search(server, tool, arguments)
            return (named.action, named.arguments) if named else None
        case {"method": "resources/read", "params": {"uri": str(uri)}}:
            from .resources import resource_call

            return resource_call(server.actions, uri)
        case {"method": "prompts/get", "params": {"name": str(name)} as params}:
            from .prompts import prompt_call

            return prompt_call(server.actions, name, params.get("arguments"))
        case {"method": method, "params": {"taskId": task}} if method in _TASK_METHODS:
            return _task_call(server, task)
    return None


def action_of(server: Server[Any], message: Mapping[str, Any]) -> Action | None:
    """The action whose `caller` line decides whether a message may go on."""
    call = call_of(server, message)
    return server.actions[call[0]] if call else None


def open_to_all(server: Server[Any], message: Mapping[str, Any]) -> bool:
    """Whether a signed-out client may send this message, which runs no action."""
    actions = server.actions.values()
    match message:
        case {"method": "tools/call", "params": {"name": name}} if name in SEARCH_TOOLS:
            return server.search
        case {"method": "tools/call", "params": {"name": name}} if name == WAIT_TOOL:
            return any(action.task for action in actions)
        case {"method": method} if method in _TASK_METHODS:
            return any(action.task for action in actions)
        case {"method": "resources/list" | "resources/templates/list"}:
            return any(action.resource for action in actions)
        case {"method": "prompts/list"}:
            return any(action.prompt for action in actions)
        case {"method": "completion/complete", "params": {"ref": reference}}:
            action = referenced(server.actions, reference)
            return action is not None and action.public
        case {"method": method}:
            return isinstance(method, str) and method in _ALWAYS_OPEN
    # The answer to a public action's approval question.
    return "result" in message or "error" in message


def through_search(server: Server[Any], tool: str, arguments: Any) -> "Forwarded | None":
    """The call that `read_action` or `write_action` stands for, on a server that searches."""
    if not server.search:
        return None
    from ..search import forwarded

    return forwarded(server.actions, tool, arguments, server.contract.server.ignore_arguments)


def referenced(actions: Mapping[str, Action], reference: Any) -> Action | None:
    """The action that the `ref` of a completion request names, as a prompt or as a resource."""
    match reference:
        case {"type": "ref/prompt", "name": str(name)} if name in actions and actions[name].prompt:
            return actions[name]
        case {"type": "ref/resource", "uri": str(uri)}:
            return next((action for action in actions.values() if action.resource == uri), None)
    return None


def _task_call(server: Server[Any], task: Any) -> tuple[str, Any] | None:
    name = action_of_task(task) if isinstance(task, str) else ""
    return (name, {}) if name in server.actions and server.actions[name].task else None
