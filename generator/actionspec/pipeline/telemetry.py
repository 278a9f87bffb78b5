"""One log line and one span for each call. Neither holds an argument, a result or a message."""

import json
import logging
import secrets
import time
from collections.abc import Awaitable, Callable

from opentelemetry import propagate, trace
from opentelemetry.context import Context

from ..errors import InternalError
from ..text.jsontext import cut
from .calls import Call, Failure, Outcome, Pending

log = logging.getLogger("actionspec")

_calls = logging.getLogger("actionspec.calls")
_tracer = trace.get_tracer("actionspec")


def internal_error(problem: str, cause: BaseException | None = None) -> InternalError:
    """Log what went wrong under a new id, and give the caller that id alone."""
    error = InternalError(secrets.token_hex(8))
    log.error("InternalError %s: %s", error.id, problem, exc_info=cause)
    return error


async def observed(call: Call, run: Callable[[Call], Awaitable[Outcome]]) -> Outcome:
    started = time.perf_counter()
    caller = call.caller.id if call.caller else None
    name = "Cancelled"
    parent = _parent(call)
    span = _tracer.start_span(f"execute_tool {call.action}", parent, trace.SpanKind.SERVER)
    try:
        if span.is_recording() or parent:
            with trace.use_span(span, record_exception=False, set_status_on_exception=False):
                outcome = await run(call)
        else:
            outcome = await run(call)
        ended = outcome.failure if isinstance(outcome, Pending) else outcome
        name = ended.tag if isinstance(ended, Failure) else "ok"
        return outcome
    finally:
        milliseconds = (time.perf_counter() - started) * 1000
        shown = json.dumps(cut(caller)) if caller else "-"
        _calls.info(
            "action=%s caller=%s outcome=%s ms=%.1f", call.action, shown, name, milliseconds
        )
        if span.is_recording():
            span.set_attribute("gen_ai.operation.name", "execute_tool")
            span.set_attribute("gen_ai.tool.name", call.action)
            span.set_attribute("actionspec.outcome", name)
            if caller:
                span.set_attribute("enduser.id", caller)
            if name != "ok":
                span.set_attribute("error.type", name)
                span.set_status(trace.StatusCode.ERROR)
        span.end()


def _parent(call: Call) -> Context | None:
    if not call.trace or not isinstance(call.trace.get("traceparent"), str):
        return None
    return propagate.extract({k: v for k, v in call.trace.items() if isinstance(v, str)})
