"""A task's id."""

import secrets


def new_task_id(action: str) -> str:
    """It names the action, so that HTTP can challenge a request about it without a lookup."""
    return f"{action}~{secrets.token_urlsafe(24)}"


def action_of_task(task_id: str) -> str:
    return task_id.rpartition("~")[0]
