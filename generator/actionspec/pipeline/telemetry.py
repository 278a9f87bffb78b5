"""One log line and one span for each call. Neither holds an argument, a result or a message."""

import json
import logging
import secrets
import time
from collections.abc import Awaitable, Callable

from opentelemetry import propagate, trace
from opentelemetry.context import Context

from ..errors import Effect, InternalError
from ..jsontext import cut
from ..logs import call_log, log_fault
from .calls import Call, Outcome, Success, as_failure

_tracer = trace.get_tracer("actionspec")

_LINE = "action=%s caller=%s outcome=%s ms=%.1f"


def internal_error(
    problem: str,
    cause: BaseException | None = None,
    *,
    effect: Effect = Effect.NOT_STARTED,
) -> InternalError:
    """Log what went wrong under a new id, and give the caller that id alone."""
    error = InternalError(secrets.token_hex(8), effect)
    log_fault(logging.ERROR, f"InternalError {error.id}: {problem}", cause)
    return error


def outcome_name(outcome: Outcome | None) -> str:
    """How logs, spans and audit records name the end of a call. None is a cancelled one."""
    if outcome is None:
        return "Cancelled"
    return "ok" if isinstance(outcome, Success) else as_failure(outcome).tag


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
        if call_log.isEnabledFor(logging.INFO):
            _log_call(call, name, (time.perf_counter() - started) * 1000)
        if span.is_recording():
            _describe(span, call, name)
        span.end()


def _log_call(call: Call, outcome: str, milliseconds: float) -> None:
    caller = json.dumps(cut(call.caller.id)) if call.caller else "-"
    if call.caller and call.caller.tenant is not None:
        caller += f" tenant={json.dumps(cut(call.caller.tenant))}"
    call_log.info(_LINE, call.action, caller, outcome, milliseconds)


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
