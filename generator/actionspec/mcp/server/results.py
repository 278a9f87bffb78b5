"""From the pipeline's outcome to an MCP result or error."""

from typing import Any

from mcp import MCPError
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS

from ...contract import Action
from ...pipeline.calls import Outcome, Pending, Success
from ..content import error_result, success_result
from ..protocol import APPROVAL_FORM, APPROVAL_KEY


def tool_result(action: Action, outcome: Outcome, revision: str) -> dict[str, Any]:
    """The result of a `tools/call`. Raises MCPError where the revision wants a protocol error."""
    if isinstance(outcome, Success):
        return {"resultType": "complete", **success_result(action, outcome, revision)}
    if isinstance(outcome, Pending):
        question = outcome.request
        form = {"mode": "form", "message": question.message, "requestedSchema": APPROVAL_FORM}
        return {
            "resultType": "input_required",
            "inputRequests": {APPROVAL_KEY: {"method": "elicitation/create", "params": form}},
            "requestState": question.token,
        }
    if outcome.tag == "InvalidInput" and revision < "2025-11-25":
        raise MCPError(INVALID_PARAMS, outcome.text, outcome.body)
    return {"resultType": "complete", **error_result(outcome.text)}


def success_or_error(outcome: Outcome, **details: Any) -> Success:
    """For resources and prompts, whose results cannot hold an error: raises a failure as MCPError.

    `details` join the error's data.
    """
    if isinstance(outcome, Success):
        return outcome
    failure = outcome.failure if isinstance(outcome, Pending) else outcome
    code = INTERNAL_ERROR if failure.status >= 500 else INVALID_PARAMS
    raise MCPError(code, failure.text, details | failure.body)
