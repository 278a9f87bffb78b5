"""The process's stdin and stdout: reserving them for the protocol, and line I/O off the loop.

The descriptors stay in blocking mode, since other processes share them. Where the system can say
that one is ready, it is used from the loop, which costs less than a change of thread.
"""

import asyncio
import os
import select
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue

import anyio
import anyio.to_thread

MAX_UNREAD_BYTES = 32 * 2**20

_CHUNK_BYTES = 2**16
_BYTES_KEPT = 4096


@cache
def claim_stdout() -> int:
    """A descriptor of the real stdout. Whatever else writes to stdout now reaches stderr."""
    original = os.dup(1)
    _redirect(2, 1)
    sys.stdout = sys.stderr
    return original


@cache
def claim_stdin() -> int:
    """A descriptor of the real stdin. Whatever else reads stdin now finds it empty."""
    original = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        _redirect(nothing.fileno(), 0)
    return original


def _redirect(source: int, descriptor: int) -> None:
    os.dup2(source, descriptor)
    if sys.platform == "win32":
        # Child processes inherit the Win32 handle, which `dup2` may leave as it was.
        from mcp.os.win32.utilities import rebind_std_handle_to_fd

        rebind_std_handle_to_fd(descriptor)


@dataclass(frozen=True)
class TooLong:
    """The two ends of a line that was over the limit, and was not kept."""

    head: bytes
    tail: bytes


class LineReader:
    """Lines of at most `limit` bytes. It reads only when asked, so a fast writer has to wait."""

    def __init__(self, descriptor: int, limit: int) -> None:
        self._descriptor, self._limit = descriptor, limit
        self._buffer = bytearray()
        self._ended = False
        self._loop = asyncio.get_running_loop()
        self._wanted: asyncio.Future[bytes] | None = None
        self._watched = False
        self._thread = anyio.CapacityLimiter(1)
        # epoll refuses a file on disk, but kqueue accepts one and never reports its end.
        self._is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)

    async def read(self) -> bytes | TooLong | None:
        """The next line without its ending, or None at the end of the input."""
        if self._buffer:
            # Let the earlier calls run, or all those of a burst would be in flight at once.
            await asyncio.sleep(0)
        head, searched = None, 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            if len(self._buffer) > self._limit + 1:
                head = head or bytes(self._buffer[:_BYTES_KEPT])
                del self._buffer[:-_BYTES_KEPT]
            searched = len(self._buffer)
            if chunk := await self._chunk():
                self._buffer += chunk
            elif self._buffer:
                self._buffer += b"\n"
            else:
                return None
        line = bytes(self._buffer[:end]).removesuffix(b"\r")
        del self._buffer[: end + 1]
        if head or len(line) > self._limit:
            return TooLong(head or line[:_BYTES_KEPT], line[-_BYTES_KEPT:])
        return line

    async def _chunk(self) -> bytes:
        chunk = b""
        if not self._ended:
            with suppress(OSError):
                chunk = await self._read_when_ready()
        self._ended = not chunk
        return chunk

    async def _read_when_ready(self) -> bytes:
        if not (self._watched or self._is_file):
            # No loop can watch /dev/null, and on Windows none can watch a pipe.
            with suppress(OSError, NotImplementedError):
                self._loop.add_reader(self._descriptor, self._on_readable)
                self._watched = True
        if not self._watched:
            return await anyio.to_thread.run_sync(
                os.read,
                self._descriptor,
                _CHUNK_BYTES,
                abandon_on_cancel=True,
                limiter=self._thread,
            )
        self._wanted = self._loop.create_future()
        return await self._wanted

    def _on_readable(self) -> None:
        if self._wanted is None or self._wanted.done():
            self._watched = False
            self._loop.remove_reader(self._descriptor)
            return
        try:
            self._wanted.set_result(os.read(self._descriptor, _CHUNK_BYTES))
        except OSError as error:
            self._wanted.set_exception(error)


class LineWriter:
    """Writes lines in order. What the reader is not ready for waits here, for a thread to write."""

    def __init__(self, descriptor: int, on_broken: Callable[[], object]) -> None:
        self._descriptor, self._on_broken = descriptor, on_broken
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._thread = threading.Thread(target=self._write_queued, name="stdout", daemon=True)
        self._unread = 0
        self._progress = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._unread > MAX_UNREAD_BYTES

    def write(self, line: bytes) -> None:
        data = line + b"\n"
        if not self._unread:
            try:
                data = write_what_fits(self._descriptor, data)
            except OSError:
                self._on_broken()
                return
        if data:
            if self._thread.ident is None:
                self._thread.start()
            self._unread += len(data)
            self._queue.put(data)

    async def wait_until_unread(self, *, at_most: int) -> None:
        while self._unread > at_most:
            self._progress.clear()
            await self._progress.wait()

    def _write_queued(self) -> None:
        # The error comes once the loop has closed, when nobody is left to tell.
        with suppress(RuntimeError):
            while data := self._queue.get():
                try:
                    write_all(self._descriptor, data)
                except OSError:
                    self._loop.call_soon_threadsafe(self._on_broken)
                self._loop.call_soon_threadsafe(self._written, len(data))

    def _written(self, size: int) -> None:
        self._unread -= size
        self._progress.set()


def write_what_fits(descriptor: int, data: bytes) -> bytes:
    """Write as much as the descriptor takes without blocking, and give the rest."""
    written = 0
    if sys.platform != "win32":
        while written < len(data) and select.select([], [descriptor], [], 0)[1]:
            # A pipe that is ready promises room for no more than this.
            written += os.write(descriptor, data[written : written + select.PIPE_BUF])
    return data[written:]


def write_all(descriptor: int, data: bytes) -> None:
    """Write, however long that takes, even if whoever made the descriptor left it non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
