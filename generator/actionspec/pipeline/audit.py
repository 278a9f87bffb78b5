"""The audit trail: its records, and the file that `--audit` appends them to."""

import json
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, TypeAlias, TypedDict

import anyio

from ..hooks import MaybeAwaitable
from ..invoke import Threads, invoke
from ..jsontext import cut, plain, shortened
from ..logs import log, timestamp
from .calls import ApprovalState, Call, Outcome, Surface
from .telemetry import outcome_name

if sys.platform != "win32":
    import fcntl

SECONDS_TO_STORE = 5
MAX_ARGUMENT_BYTES = 16_384

_MAX_KEYS = 50


class AuditRecord(TypedDict):
    """One entry of the audit trail. The `started` and `finished` records of a call share an `id`.

    `arguments` has its secrets masked and long values cut, or is a list of keys if it did not
    pass validation.
    `outcome` is `ok`, an error's tag or `Cancelled`; it and `ms` are None until the call finishes.
    """

    event: Literal["started", "finished"]
    time: str
    id: str
    action: str
    caller: str | None
    tenant: str | None
    client: dict[str, str] | None
    surface: Surface
    arguments: dict[str, Any] | list[str]
    approval: ApprovalState
    approver: str | None
    outcome: str | None
    ms: float | None
    contract: str


AuditSink: TypeAlias = Callable[[AuditRecord], MaybeAwaitable[object]]


def bounded(arguments: Any) -> Any:
    """A copy of JSON data that is small enough for a record, and says what is left out."""
    return json.loads(shortened(arguments, MAX_ARGUMENT_BYTES, _compact))


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


class AuditTrail:
    """Hands each record to a function, or appends it to the file at a path."""

    def __init__(self, sink: AuditSink | str | os.PathLike[str], digest: str) -> None:
        self._sink = sink if callable(sink) else _AuditFile(sink)
        self._digest = digest
        self._threads = Threads("the audit trail")

    def check(self) -> None:
        """Warn of a file that cannot be written. The server still starts, since reads go on."""
        if isinstance(self._sink, _AuditFile) and not self._sink.is_writable():
            log.warning("no write will run until the audit file %s is writable", self._sink.path)

    def record(
        self,
        call: Call,
        id: str,
        arguments: dict[str, Any] | None = None,
        approval: ApprovalState = "none",
        approver: str | None = None,
    ) -> AuditRecord:
        """A call's `started` record. `arguments` are masked and cut, or None if invalid."""
        # Nothing says which values of invalid arguments are secret.
        keys = islice(call.arguments, _MAX_KEYS) if isinstance(call.arguments, dict) else ()
        client = None
        if call.client is not None:
            client = {"name": cut(call.client.name), "version": cut(call.client.version)}
        return {
            "event": "started",
            "time": timestamp(time.time()),
            "id": id,
            "action": cut(call.action),
            "caller": call.caller.id if call.caller else None,
            "tenant": call.caller.tenant if call.caller else None,
            "client": client,
            "surface": call.surface,
            "arguments": bounded([cut(str(key)) for key in keys])
            if arguments is None
            else plain(arguments),
            "approval": approval,
            "approver": approver,
            "outcome": None,
            "ms": None,
            "contract": self._digest,
        }

    async def store(self, record: AuditRecord, seconds: float = SECONDS_TO_STORE) -> None:
        """Returns once the record is stored, even if the call is cancelled meanwhile."""
        with anyio.fail_after(seconds, shield=True):
            await invoke(self._sink, record, threads=self._threads)

    async def finish(self, record: AuditRecord, outcome: Outcome | None, seconds: float) -> None:
        """Store it as a `finished` record. The call is over, so a failure is only logged."""
        record["event"] = "finished"
        record["outcome"], record["ms"] = outcome_name(outcome), round(seconds * 1000, 1)
        try:
            # While the sink hangs, its thread is left to store the record and the call goes on.
            await self.store(record, 0.1 if self._threads.abandoned else SECONDS_TO_STORE)
        except Exception as error:  # noqa: BLE001
            log.error("cannot store the audit record of %r: %r", record["action"], error)


class _AuditFile:
    """Opens the file for each record, so that it can be rotated or repaired at any time."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)

    def is_writable(self) -> bool:
        if os.path.exists(self.path):
            return os.access(self.path, os.W_OK) and not os.path.isdir(self.path)
        return os.access(os.path.dirname(self.path), os.W_OK)

    def __call__(self, record: AuditRecord) -> None:
        line = _compact(record).encode() + b"\n"
        file = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            is_regular = stat.S_ISREG(os.fstat(file).st_mode)
            if is_regular and sys.platform != "win32":
                # Otherwise a record that another process is appending would look torn.
                fcntl.flock(file, fcntl.LOCK_EX)
            if is_regular and self._ends_inside_a_line():
                line = b"\n" + line
            if os.write(file, line) < len(line):
                raise OSError(f"{self.path} took only a part of the record")
            if record["event"] == "started" and is_regular:
                os.fsync(file)
        finally:
            os.close(file)

    def _ends_inside_a_line(self) -> bool:
        """Whether a full disk or a crash tore the last record, in this process or another."""
        with suppress(OSError), open(self.path, "rb", buffering=0) as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
        return False
