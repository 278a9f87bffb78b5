"""Turning what was raised during a call into the error that its caller may read."""

from ..errors import (
    ActionError,
    BuiltInError,
    Forbidden,
    InvalidInput,
    RateLimited,
    Refusal,
    Unauthenticated,
    Unimplemented,
    UpstreamFailed,
    error_body,
    remediation,
)
from ..schema.secrets import masked, scrub
from ..text.placeholders import Values, fill, fill_message
from ..typed.encode import Misfit
from .calls import Failure, Outcome, Refused
from .run import Run, Step
from .shapes import scrubbed
from .telemetry import internal_error

_ANY_HANDLER_MAY_RAISE = (Refusal, Forbidden, RateLimited, Unimplemented, UpstreamFailed)
_A_REQUEST_MAY_RAISE = (InvalidInput, Unauthenticated)
_OWN_KEYS = ("hint", "suggestedTool", "suggestedArgs", "path", "message")


async def settled(step: Step, run: Run) -> Outcome:
    """The outcome of the rest of a call, whatever it raises. Only cancellation passes through."""
    try:
        try:
            return await step(run)
        except ActionError as error:
            return _raised(run, error)
    except Refused as refused:
        return refused.outcome
    except Misfit as misfit:
        return _internal(run, f"in {run.served.name}, {scrub(str(misfit), run.secrets)}")
    except Exception as error:  # noqa: BLE001
        return _internal(run, f"{run.served.name} failed", error)


def _internal(run: Run, problem: str, cause: Exception | None = None) -> Failure:
    return Failure.of(internal_error(problem, cause, hidden=run.secrets, wrote=run.call.started))


def _raised(run: Run, error: ActionError) -> Failure:
    served = run.served
    for name in served.action.errors:
        if isinstance(error, served.runtime.errors[name]):
            return _declared(run, name, error)
    allowed = _ANY_HANDLER_MAY_RAISE + (_A_REQUEST_MAY_RAISE if served.runtime.upstreams else ())
    # What another server told the handler is about that call, and not for this caller.
    if isinstance(error, BuiltInError) and isinstance(error, allowed) and not error._received:
        failure = Failure.of(error)
        for key in failure.body.keys() & {"message", "remediation", "issues"}:
            failure.body[key] = scrubbed(failure.body[key], run.secrets, _OWN_KEYS)
        return failure
    tag = getattr(error, "_tag", type(error).__name__)
    advice = f"to send it, add `{tag}` to the `errors` of {served.name} in the spec and build again"
    if isinstance(error, BuiltInError):
        advice = "catch it, and raise a declared error or a Refusal"
    return _internal(run, f"{served.name} raised {tag}, which it does not list; {advice}", error)


def _declared(run: Run, name: str, error: ActionError) -> Failure:
    runtime = run.served.runtime
    declared = runtime.contract.errors[name]
    shape = runtime.error_shape(name)
    fields = shape.fields(error, runtime.errors[name], run.secrets)
    shown = masked(shape.schema, fields)
    values = Values(shape.schema.fields, shown, runtime.masked_settings, run.caller)
    tool = declared.suggested_tool
    suggests = tool is not None and runtime.lists(tool, run.call.caller)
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
