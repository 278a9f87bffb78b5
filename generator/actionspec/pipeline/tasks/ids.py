"""A task's id."""

import secrets
from collections.abc import Mapping

from ...contract import Action, current_name


def new_task_id(action: str) -> str:
    """It names the action, so that HTTP can challenge a request about it without a lookup."""
    return f"{action}~{secrets.token_urlsafe(24)}"


def action_of_task(actions: Mapping[str, Action], task_id: str) -> str:
    """The name that its action has now."""
    return current_name(actions, task_id.rpartition("~")[0])
