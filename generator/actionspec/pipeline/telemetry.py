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
from ..logs import CALL_FIELDS, call_log, log_fault
from .calls import Call, Failure, Outcome, Success, as_failure

_tracer = trace.get_tracer("actionspec")

on_call_end: list[Callable[[Call, Outcome | None, float], None]] = []
"""Functions that are given each call of this process, with its outcome and its seconds."""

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


async def with_telemetry(call: Call, run: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Run a call inside its span, and log its line."""
    started = time.perf_counter()
    parent = _parent(call)
    span = _tracer.start_span(_span_name(call), parent, trace.SpanKind.SERVER)
    outcome = None
    try:
        if span.is_recording() or parent:
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                outcome = await run()
        else:
            outcome = await run()
        return outcome
    finally:
        seconds = time.perf_counter() - started
        if call_log.isEnabledFor(logging.INFO):
            _log_call(call, outcome_name(outcome), seconds * 1000)
        for observer in on_call_end:
            observer(call, outcome, seconds)
        if span.is_recording():
            _describe(span, call, outcome)
        span.end()


def _log_call(call: Call, outcome: str, milliseconds: float) -> None:
    fields: dict[str, object] = {
        "action": call.action,
        "outcome": outcome,
        "ms": round(milliseconds, 1),
    }
    caller = "-"
    if call.caller:
        fields["caller"] = cut(call.caller.id)
        caller = json.dumps(fields["caller"])
        if call.caller.tenant is not None:
            fields["tenant"] = cut(call.caller.tenant)
            caller += f" tenant={json.dumps(fields['tenant'])}"
    call_log.info(_LINE, call.action, caller, outcome, milliseconds, extra={CALL_FIELDS: fields})


def operation_attributes(call: Call, outcome: Outcome | None) -> dict[str, str]:
    """What OpenTelemetry's conventions for MCP say of a call, as far as it has few values."""
    method = call.request.method if call.request else "tools/call"
    attributes = {"actionspec.outcome": outcome_name(outcome)}
    if call.request:
        attributes |= {"mcp.method.name": method, "mcp.protocol.version": call.request.revision}
    if method == "tools/call":
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": call.action}
    elif method == "prompts/get":
        attributes["gen_ai.prompt.name"] = call.action
    else:
        attributes["actionspec.action"] = call.action
    if error := _error_type(call, outcome):
        attributes["error.type"] = error
    return attributes


def _error_type(call: Call, outcome: Outcome | None) -> str | None:
    """A question and a queued task are no errors: each is a step towards the result."""
    if outcome is None:
        return outcome_name(outcome)
    if not isinstance(outcome, Failure):
        return None
    if call.request is None:
        return outcome.tag
    if call.request.method == "tools/call":
        return "tool_error"
    # Of the codes that a resource or a prompt fails with, only this one counts against a server.
    return "-32603" if outcome.status >= 500 else None


def _span_name(call: Call) -> str:
    if call.request is None:
        return f"execute_tool {call.action}"
    method = call.request.method
    return method if method == "resources/read" else f"{method} {call.action}"


def _describe(span: trace.Span, call: Call, outcome: Outcome | None) -> None:
    span.set_attributes(attributes := operation_attributes(call, outcome))
    if call.request and call.request.id is not None:
        span.set_attribute("jsonrpc.request.id", cut(str(call.request.id)))
    if call.caller:
        span.set_attribute("enduser.id", call.caller.id)
    if "error.type" in attributes:
        span.set_status(trace.StatusCode.ERROR)


def _parent(call: Call) -> Context | None:
    if not call.trace or not isinstance(call.trace.get("traceparent"), str):
        return None
    return propagate.extract({k: v for k, v in call.trace.items() if isinstance(v, str)})
