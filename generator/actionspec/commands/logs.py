"""The log of a server process: where it goes, how it reads and how much of it there can be."""

import atexit
import json
import logging
import threading
from collections import Counter, deque
from contextlib import suppress

from ..logs import CALL_FIELDS, call_log, log, timestamp
from ..surfaces.pipes import write_all, write_what_fits

MAX_REPEATS = 10
"""How often in a minute one line of the libraries below may log. Any client can make them."""
MAX_UNREAD_LINES = 10_000

_TEXT_LINE = "%(asctime)s %(levelname)s %(name)s %(message)s"
_STDERR = 2
_SECONDS_TO_FINISH = 1
_LIBRARIES = ("asyncio", "mcp", "uvicorn", "sse_starlette", "httpx2")
_MAX_LIBRARY_CHARACTERS = 2000


def log_to_stderr(level: str, *, as_json: bool = False) -> None:
    """Set the root logger up."""
    handler = _NonBlockingHandler()
    atexit.register(handler.finish)
    handler.setFormatter(_JsonFormatter() if as_json else logging.Formatter(_TEXT_LINE))
    if level != "debug":
        handler.addFilter(_LibraryRateLimit())
        for library in _LIBRARIES:
            logging.getLogger(library).setLevel(max(logging.WARNING, _number(level)))
    # A warning may quote a secret, and is masked only as a record.
    logging.captureWarnings(True)
    logging.basicConfig(level=_number(level), handlers=[handler])


def _number(level: str) -> int:
    return logging.getLevelNamesMapping()[level.upper()]


class _JsonFormatter(logging.Formatter):
    """One JSON object a line. `extra` is left out, since secrets are not masked there."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": timestamp(record.created),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.name == call_log.name:
            entry |= getattr(record, CALL_FIELDS, {})
        if trace := self.formatException(record.exc_info) if record.exc_info else record.exc_text:
            entry["exception"] = trace
        return json.dumps(entry, separators=(",", ":"))


class _NonBlockingHandler(logging.Handler):
    """Never waits for stderr's reader. A host may ignore that pipe, and every call logs a line."""

    def __init__(self) -> None:
        super().__init__()
        self._unread: deque[bytes] = deque()
        self._dropped = 0
        self._writer: threading.Thread | None = None

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._write(self._line(record))
        except Exception:  # noqa: BLE001
            self.handleError(record)

    def finish(self) -> None:
        """At exit, give a slow reader a moment. `flush` would hold the lock that this needs."""
        if self._writer:
            self._writer.join(_SECONDS_TO_FINISH)

    def _line(self, record: logging.LogRecord) -> bytes:
        return self.format(record).encode(errors="backslashreplace") + b"\n"

    def _write(self, line: bytes) -> None:
        if len(self._unread) >= MAX_UNREAD_LINES:
            self._dropped += 1
        elif self._unread:
            self._unread.append(line)
        elif rest := write_what_fits(_STDERR, line):
            self._unread.append(rest)
            self._writer = threading.Thread(target=self._write_unread, name="stderr", daemon=True)
            self._writer.start()

    def _write_unread(self) -> None:
        more = True
        while more:
            with suppress(OSError):
                write_all(_STDERR, self._unread[0])
            # `emit` runs under this lock too.
            assert self.lock is not None
            with self.lock:
                self._unread.popleft()
                if self._dropped:
                    self._unread.append(self._line(_dropped_notice(self._dropped)))
                    self._dropped = 0
                more = bool(self._unread)


def _dropped_notice(count: int) -> logging.LogRecord:
    notice = "(%d unread log lines were dropped)"
    return logging.LogRecord(log.name, logging.WARNING, __file__, 0, notice, (count,), None)


class _LibraryRateLimit(logging.Filter):
    """Bounds what the libraries log: how often each message, and how long."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0
        self._counts: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] not in _LIBRARIES:
            return True
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._counts = minute, Counter()
        self._counts[place := (record.pathname, record.lineno)] += 1
        if self._counts[place] > MAX_REPEATS:
            return False
        last = " (no more of these for a minute)" if self._counts[place] == MAX_REPEATS else ""
        record.msg, record.args = record.getMessage()[:_MAX_LIBRARY_CHARACTERS] + last, ()
        return True
