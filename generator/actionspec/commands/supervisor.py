"""What a server process does about failed starts, stray errors and signals."""

import asyncio
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from pathlib import Path
from typing import Any, NoReturn

import anyio

from ..logs import log, redact_any, skip_frames
from ..pipeline.lifespan import ServicesLost
from .logs import log_to_stderr

_SECONDS_TO_CLEAN_UP = 30
_OBJECTS_PER_COLLECTION = 10_000
_SECONDS_TO_EXIT = 3
_RUNTIME = Path(__file__).parents[1]
_PASSED_BY_EVERY_START = ("actionspec.", "importlib", "contextlib")


class Supervisor:
    """Runs a command's work, and owns the process meanwhile: its log, signals and exit status.

    Make it before any of the user's code is imported.
    """

    def __init__(
        self,
        log_level: str,
        drain_seconds: float,
        *,
        log_format: str = "text",
        exit_on_stray_error: bool = False,
    ) -> None:
        self.status = 0
        self._seconds_to_stop = drain_seconds + _SECONDS_TO_CLEAN_UP
        self._exit_on_stray_error = exit_on_stray_error
        self._serving = self._stopping = False
        self._cancel: Callable[[], object] | None = None
        self._logs_json = log_format == "json"
        log_to_stderr(log_level, as_json=self._logs_json)
        threading.excepthook = lambda hook: self._stray("a thread", hook.exc_value)
        _handle_signals(self.stop)

    def run(self, prepare: Callable[[], Callable[[], Awaitable[object]]]) -> NoReturn:
        """`prepare` imports the user's code, outside any event loop, and gives what to await."""
        try:
            # What is imported stays for good, so scanning it for garbage only slows the start,
            # and would make later pauses grow with the number of actions.
            gc.disable()
            work = prepare()
            gc.freeze()
            gc.enable()
            # At the default, a few hundred rows set off several collections that free nothing.
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            self._run(work)
        except _Stopped:
            pass
        except BaseException as error:  # noqa: BLE001
            self._report(error)
            self.status = 1
        # A thread that never ends would keep the process alive.
        self._exit_within(_SECONDS_TO_EXIT)
        sys.exit(self.status)

    def ready(self, announcement: str = "") -> None:
        self._serving = True
        if announcement:
            print(f"ready: {announcement}", file=sys.stderr, flush=True)

    async def stand_by(self) -> None:
        """For `codegen dev`: wait for a line on stdin, and stop whenever stdin ends."""
        loop, go = asyncio.get_running_loop(), asyncio.Event()

        def obey() -> None:
            while os.read(sys.stdin.fileno(), 1):
                loop.call_soon_threadsafe(go.set)
            self.stop()

        threading.Thread(target=obey, name="stdin", daemon=True).start()
        print("standing by", file=sys.stderr, flush=True)
        await go.wait()

    def stop(self) -> None:
        """Cancel the work, and let it clean up. May be called from any thread."""
        first = not self._stopping
        if first:
            self.stopping()
        if self._cancel is not None:
            self._cancel()
        elif first and threading.current_thread() is threading.main_thread():
            raise _Stopped

    def stopping(self) -> None:
        """Note that the work is ending by itself, and bound how long that may take."""
        self._stopping = True
        self._exit_within(self._seconds_to_stop, "cleanup did not finish in time")

    def _run(self, work: Callable[[], Awaitable[object]]) -> None:
        async def main() -> None:
            with anyio.CancelScope() as scope:
                self._cancel = lambda: loop.is_closed() or loop.call_soon_threadsafe(scope.cancel)
                if not self._stopping:
                    await work()

        with asyncio.Runner() as runner:
            loop = runner.get_loop()
            loop.set_exception_handler(self._on_loop_error)
            task = loop.create_task(main())
            while not task.done():
                # asyncio lets these out of any task, and so out of the loop.
                with suppress(SystemExit, KeyboardInterrupt):
                    loop.run_until_complete(asyncio.wait([task]))
                if not task.done():
                    # If nothing awaits that task, it reports itself once it is collected.
                    gc.collect()
            self._exit_within(_SECONDS_TO_EXIT)
            task.result()

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if isinstance(context.get("exception"), ServicesLost):
            # Leaving the lifespan raises its error, so `run` reports the cause.
            log.error(context["message"])
            self.status = 1
            self.stop()
        elif "exception" in context and ("future" in context or "handle" in context):
            self._stray("a task", context["exception"])
        else:
            loop.default_exception_handler(context)

    def _stray(self, where: str, error: BaseException | None) -> None:
        # A task reports itself when it is collected, so the call that runs now may not be its own.
        Context().run(log.error, "an exception in %s that nothing waits for", where, exc_info=error)
        if self._exit_on_stray_error:
            self.status = 1
            self.stop()

    def _report(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        frames = traceback.extract_tb(error.__traceback__)
        # What the runtime itself refuses needs no traceback; what the user's code raises does.
        own = bool(frames) and Path(frames[-1].filename).is_relative_to(_RUNTIME)
        refused = own and isinstance(error, ValueError | OSError)
        cause = str(error) if refused else f"{type(error).__name__}: {error}"
        summary = f"{'stopped' if self._serving else 'startup failed'}: {cause}"
        skip_frames(error, _PASSED_BY_EVERY_START)
        if self._logs_json:
            log.error("%s", summary, exc_info=None if refused else error)
        else:
            trace = "" if refused else "".join(traceback.format_exception(error))
            print(redact_any(trace + summary), file=sys.stderr)

    def _exit_within(self, seconds: float, complaint: str = "") -> None:
        def leave() -> None:
            if complaint:
                log.error(complaint)
            sys.stderr.flush()
            os._exit(1 if complaint else self.status)

        timer = threading.Timer(seconds, leave)
        timer.daemon = True
        timer.start()


class _Stopped(BaseException):
    """A signal came while the user's code was being imported."""


def _handle_signals(stop: Callable[[], object]) -> None:
    """Call `stop` on a signal to end, in this process but not in one that a handler forks."""
    signals = [signal.SIGINT, signal.SIGTERM]
    # A closing terminal sends SIGHUP, unless `nohup` has turned it off.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: stop()) for number in signals}
    if sys.platform == "win32":
        return
    forking = threading.local()

    # Blocked across the fork, or a signal that came before the child had its own handlers is lost.
    def block() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def restore() -> None:
        while before:
            signal.signal(*before.popitem())
        unblock()

    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=restore)
