"""The server's log, and the filter that keeps secrets out of every record."""

import logging
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from typing import Any

from .redaction import Matcher, Secrets

log = logging.getLogger("actionspec")
call_log = logging.getLogger("actionspec.calls")
CALL_FIELDS = "call_fields"
"""The attribute of a `call_log` record that has what its line says, by name."""

call_secrets: ContextVar[Secrets | None] = ContextVar("call_secrets", default=None)
"""Those of the running call. A task that its handler starts inherits them, and keeps them alive."""

_PASSED_BY_EVERY_CALL = (
    "actionspec.pipeline",
    "actionspec.bindings.handler",
    "actionspec.invoke",
    "actionspec.cancellation",
)

# The collector drops weak references before it lets a failed task report itself, and a thread that
# a handler started may outlast its call.
_SECONDS_KEPT = 2

_watched: dict[int, Matcher] = {}
_released: deque[tuple[float, Matcher]] = deque()


def timestamp(seconds: float) -> str:
    """A Unix time as log lines and audit records write it."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def log_fault(level: int, problem: str, cause: BaseException | None) -> None:
    """Log a problem with its traceback."""
    if cause is not None:
        skip_frames(cause, _PASSED_BY_EVERY_CALL)
    log.log(level, "%s", problem, exc_info=cause)


def skip_frames(error: BaseException, modules: tuple[str, ...]) -> None:
    """Start the error's traceback where it leaves these modules, if it does."""
    rest = error.__traceback__
    while rest and rest.tb_frame.f_globals.get("__name__", "").startswith(modules):
        rest = rest.tb_next
    error.with_traceback(rest or error.__traceback__)


def watch(secrets: Secrets) -> None:
    """Mask these, for as long as they exist, even in records that no call can be found for."""
    filter_records()
    _watched[id(secrets)] = secrets.all
    weakref.finalize(secrets, _release, id(secrets)).atexit = False


def _release(key: int) -> None:
    _released.append((time.monotonic() + _SECONDS_KEPT, _watched.pop(key)))
    _forget_old()


def _forget_old() -> None:
    with suppress(IndexError):
        while _released[0][0] < time.monotonic():
            _released.popleft()


def redact_any(text: str) -> str:
    """The text without the secrets of any server or call of this process."""
    _forget_old()
    matchers = [*_watched.copy().values(), *(matcher for _, matcher in _released.copy())]
    # In one pass, since masking a secret that is part of another would leave the rest of that one.
    found = {secret: 0 for m in matchers if m.redact_log(text) != text for secret in m.texts}
    return Matcher(found, bounded=True).redact_log(text)


@cache
def filter_records() -> None:
    """Mask each record as it is made, so that no handler, whoever added it, gets a secret."""
    make = logging.getLogRecordFactory()

    def make_masked(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make(*arguments, **options)
        # asyncio reports a task when it is collected, which may be during any other call.
        secrets = None if record.name == "asyncio" else call_secrets.get()
        # A call's line holds no input, and a caller must not hide its name by making it a secret.
        if record.name != call_log.name and (secrets is None or secrets.all.texts):
            _mask(record, redact_any if secrets is None else secrets.all.redact_log)
        return record

    logging.setLogRecordFactory(make_masked)


def _mask(record: logging.LogRecord, redact: Callable[[str], str]) -> None:
    try:
        message = record.getMessage()
    except Exception:  # noqa: BLE001
        # Logging would print both parts in its own report of the mistake.
        message = f"{record.msg!r} % {record.args!r}"
    if (clean := redact(message)) != message:
        record.msg, record.args = clean, ()
    if record.exc_info and record.exc_info[1] is not None:
        details = "".join(traceback.format_exception(*record.exc_info)).rstrip()
        # The exception leaves the record, since a handler could read secrets from its frames.
        if (clean := redact(details)) != details or (
            record.name == log.name and call_secrets.get()
        ):
            record.exc_info, record.exc_text = None, clean
