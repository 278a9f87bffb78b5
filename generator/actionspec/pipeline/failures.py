"""Turning what was raised during a call into the error that its caller may read."""

import logging

from .. import jsontext
from ..contract.placeholders import Values, fill, fill_message
from ..errors import (
    ActionError,
    BuiltInError,
    Forbidden,
    RateLimited,
    Refusal,
    Unavailable,
    Unimplemented,
    UpstreamFailed,
    error_body,
    invites_retry,
    remediation,
)
from ..logs import log_fault
from ..models.encode import ContractViolation
from ..schema.redact import redact_fields
from .calls import Failure, Outcome, Refused
from .run import ActionRun, Step
from .telemetry import internal_error

_ANY_HANDLER_MAY_RAISE = (
    Refusal,
    Forbidden,
    RateLimited,
    Unavailable,
    Unimplemented,
    UpstreamFailed,
)
_STOPPED = "The action was stopped after it had begun its work."
_OWN_KEYS = ("hint", "suggestedTool", "suggestedArgs", "path", "message")


async def run_catching(step: Step, run: ActionRun) -> Outcome:
    """The outcome of the rest of a call, whatever it raises. Only cancellation passes through."""
    try:
        try:
            return await step(run)
        except ActionError as error:
            return _raised(run, error)
    except Refused as refused:
        return refused.outcome
    except ContractViolation as violation:
        return _internal(run, f"in {run.served.name}, {violation}")
    except Exception as error:  # noqa: BLE001
        return _internal(run, f"{run.served.name} failed", error)


def _internal(run: ActionRun, problem: str, cause: Exception | None = None) -> Failure:
    return Failure.of(internal_error(problem, cause, effect=run.effect))


def _raised(run: ActionRun, error: ActionError) -> Failure:
    served = run.served
    for name in served.action.errors:
        if isinstance(error, served.state.errors[name]):
            return _declared(run, name, error)
    of_bindings = (kind for binding in served.state.bindings.values() for kind in binding.raises)
    allowed = (*_ANY_HANDLER_MAY_RAISE, *of_bindings)
    # What another server told the handler is about that call, and not for this caller.
    if isinstance(error, BuiltInError) and isinstance(error, allowed) and not error._received:
        if isinstance(error, Unavailable) and error.__cause__:
            log_fault(logging.WARNING, f"{served.name} is unavailable", error.__cause__)
        failure = Failure.of(error)
        if invites_retry(error) and run.effect.possible:
            own = error.message != type(error).message
            failure.body["message"] = run.effect.explain(error.message if own else _STOPPED)
        for key in failure.body.keys() & {"message", "remediation", "issues"}:
            part = failure.body[key]
            failure.body[key] = run.secrets.all.redact_json(part, jsontext.dumps(part), _OWN_KEYS)
        return failure
    tag = getattr(error, "_tag", type(error).__name__)
    advice = f"to send it, add `{tag}` to the `errors` of {served.name} in the spec and build again"
    if isinstance(error, BuiltInError):
        advice = "catch it, and raise a declared error or a Refusal"
    return _internal(run, f"{served.name} raised {tag}, which it does not list; {advice}", error)


def _declared(run: ActionRun, name: str, error: ActionError) -> Failure:
    state = run.served.state
    declared = state.contract.errors[name]
    shape = state.error_shape(name)
    fields = shape.fields(error, state.errors[name], run.secrets)
    shown = redact_fields(shape.schema, fields)
    values = Values(shape.schema.fields, shown, state.redacted_settings, run.caller)
    tool = declared.suggested_tool
    suggests = tool is not None and state.lists(tool, run.call.caller)
    try:
        message = fill_message(declared.message, values)
        advice = remediation(
            declared.hint and fill_message(declared.hint, values),
            tool if suggests else None,
            fill(declared.suggested_args, values, fill_message) if suggests else None,
        )
    except Forbidden as lacks_claim:
        return Failure.of(lacks_claim)
    return Failure(error_body(name, message, fields, advice), declared.status)
