"""The server's log, and how a fault is written to it."""

import logging
import traceback
from collections.abc import Collection
from types import TracebackType

from .schema.redact import redact_traceback

log = logging.getLogger("actionspec")

_PASSED_BY_EVERY_CALL = ("actionspec.pipeline", "actionspec.bindings.handler", "actionspec.invoke")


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
    while rest and rest.tb_frame.f_globals.get("__name__", "").startswith(_PASSED_BY_EVERY_CALL):
        rest = rest.tb_next
    return rest or frames
