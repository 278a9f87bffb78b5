"""One log line and one span for each call. Neither holds an argument, a result or a message."""

import json
import logging
import secrets
import time
import traceback
from collections.abc import Awaitable, Callable, Collection
from types import TracebackType

from opentelemetry import propagate, trace
from opentelemetry.context import Context

from ..errors import InternalError
from ..jsontext import cut
from ..schema.redact import redact_traceback
from .calls import Call, Failure, Outcome, Pending

log = logging.getLogger("actionspec")

_calls = logging.getLogger("actionspec.calls")
_tracer = trace.get_tracer("actionspec")

_LINE = "action=%s caller=%s outcome=%s ms=%.1f"


def log_fault(
    level: int, problem: str, cause: BaseException | None, hidden: Collection[str] = ()
) -> None:
    """Log a problem with its traceback, and with none of the secret texts in `hidden`."""
    if cause is not None:
        cause.with_traceback(_past_the_pipeline(cause.__traceback__))
    if cause is None or not hidden:
        log.log(level, "%s", problem, exc_info=cause)
        return
    details = redact_traceback("".join(traceback.format_exception(cause)), hidden)
    # The exception itself stays off the record, since a log handler could read secrets from it.
    log.log(level, "%s\n%s", problem, details.rstrip())


def _past_the_pipeline(frames: TracebackType | None) -> TracebackType | None:
    """The traceback from where it leaves the stages, which every call passes through."""
    rest = frames
    while rest and rest.tb_frame.f_globals.get("__name__", "").startswith(__package__):
        rest = rest.tb_next
    return rest or frames


def internal_error(
    problem: str,
    cause: BaseException | None = None,
    *,
    hidden: Collection[str] = (),
    wrote: bool = False,
) -> InternalError:
    """Log what went wrong under a new id, and give the caller that id alone."""
    error = InternalError(secrets.token_hex(8), wrote=wrote)
    log_fault(logging.ERROR, f"InternalError {error.id}: {problem}", cause, hidden)
    return error


def outcome_name(outcome: Outcome | None) -> str:
    """How logs, spans and audit records name the end of a call. None is a cancelled one."""
    if isinstance(outcome, Failure):
        return outcome.tag
    if isinstance(outcome, Pending):
        return "ApprovalRequired"
    return "Cancelled" if outcome is None else "ok"


async def observed(call: Call, run: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Run a call inside its span, and log its line."""
    started = time.perf_counter()
    parent = _parent(call)
    span = _tracer.start_span(f"execute_tool {call.action}", parent, trace.SpanKind.SERVER)
    outcome = None
    try:
        if span.is_recording() or parent:
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                outcome = await run()
        else:
            outcome = await run()
        return outcome
    finally:
        name = outcome_name(outcome)
        if _calls.isEnabledFor(logging.INFO):
            _log_call(call, name, (time.perf_counter() - started) * 1000)
        if span.is_recording():
            _describe(span, call, name)
        span.end()


def _log_call(call: Call, outcome: str, milliseconds: float) -> None:
    caller = json.dumps(cut(call.caller.id)) if call.caller else "-"
    values = call.action, caller, outcome, milliseconds
    # `Logger.info` would search the stack for its caller, which is always this function.
    _calls.handle(_calls.makeRecord(_calls.name, logging.INFO, __name__, 0, _LINE, values, None))


def _describe(span: trace.Span, call: Call, outcome: str) -> None:
    span.set_attribute("gen_ai.operation.name", "execute_tool")
    span.set_attribute("gen_ai.tool.name", call.action)
    span.set_attribute("actionspec.outcome", outcome)
    if call.caller:
        span.set_attribute("enduser.id", call.caller.id)
    if outcome != "ok":
        span.set_attribute("error.type", outcome)
        span.set_status(trace.StatusCode.ERROR)


def _parent(call: Call) -> Context | None:
    if not call.trace or not isinstance(call.trace.get("traceparent"), str):
        return None
    return propagate.extract({k: v for k, v in call.trace.items() if isinstance(v, str)})
