"""Which action a JSON-RPC message is about. HTTP asks before the SDK sees the message."""

from collections.abc import Mapping
from typing import Any

from ...contract import SEARCH_TOOLS, WAIT_TOOL, Action, current_name
from ...hosts import ADDED_ARGUMENTS
from ...pipeline.server import Server
from ...pipeline.tasks.ids import action_of_task
from ..search import target_call
from .prompts import prompt_call, referenced_action
from .resources import resource_call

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
            name = current_name(server.actions, tool)
            if (action := server.actions.get(name)) is not None and action.tool:
                return name, arguments
            if tool == WAIT_TOOL and isinstance(arguments, dict):
                return _task_call(server, arguments.get("id"))
            if server.search:
                # The client is not known yet, so allow for what any host adds.
                ignored = ADDED_ARGUMENTS.union(server.contract.server.ignore_arguments)
                return target_call(server.actions, tool, arguments, ignored)
        case {"method": "resources/read", "params": {"uri": str(uri)}}:
            return resource_call(server.actions, uri)
        case {"method": "prompts/get", "params": {"name": str(name)} as params}:
            return prompt_call(server.actions, name, params.get("arguments"))
        case {"method": method, "params": {"taskId": task}} if method in _TASK_METHODS:
            return _task_call(server, task)
    return None


def action_of(server: Server[Any], message: Mapping[str, Any]) -> Action | None:
    """The action whose `caller` rule authorizes this message."""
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
            action = referenced_action(server.actions, reference)
            return action is not None and action.public
        case {"method": method}:
            return isinstance(method, str) and method in _ALWAYS_OPEN
    # The answer to a public action's approval question.
    return "result" in message or "error" in message


def _task_call(server: Server[Any], task: Any) -> tuple[str, Any] | None:
    name = action_of_task(server.actions, task) if isinstance(task, str) else ""
    return (name, {}) if name in server.actions and server.actions[name].task else None
