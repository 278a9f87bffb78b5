"""The crash guard: what a server process does about failed starts, stray errors and signals."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import anyio

from ..pipeline.lifespan import ServicesLost
from ..pipeline.telemetry import log

_SECONDS_TO_STOP = 30
_SECONDS_TO_EXIT = 3
_RUNTIME = Path(__file__).parents[1]


class Guard:
    """Make it before any of the user's code is imported."""

    def __init__(
        self,
        log_level: str,
        *,
        exit_on_stray_error: bool = False,
        on_signal: Callable[[], object] = lambda: None,
    ) -> None:
        self.status = 0
        self._exit_on_stray_error = exit_on_stray_error
        self._serving = self._stopping = False
        self._cancel: Callable[[], object] | None = None
        logging.basicConfig(
            stream=sys.stderr,
            level=log_level.upper(),
            format="%(asctime)s %(levelname)s %(name)s %(message)s",
        )
        if log_level != "debug":
            for chatty in ("mcp", "uvicorn", "httpx2"):
                logging.getLogger(chatty).setLevel(logging.WARNING)
        threading.excepthook = lambda hook: self._stray("a thread", hook.exc_value)

        def signalled(*_: object) -> None:
            on_signal()
            self.stop()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signalled)

    def run(self, prepare: Callable[[], Callable[[], Awaitable[object]]]) -> NoReturn:
        """`prepare` imports the user's code, outside any event loop, and gives what to await."""
        try:
            # What is imported stays for good, so scanning it for garbage only slows the start,
            # and would make later pauses grow with the number of actions.
            gc.disable()
            work = prepare()
            gc.freeze()
            gc.enable()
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

    def stop(self) -> None:
        """Cancel the work, and let it clean up. May be called from any thread."""
        if not self._stopping:
            self.stopping()
            if self._cancel is not None:
                self._cancel()
            elif threading.current_thread() is threading.main_thread():
                raise _Stopped

    def stopping(self) -> None:
        self._stopping = True
        self._exit_within(_SECONDS_TO_STOP, "cleanup did not finish in time")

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
        log.error("an exception in %s that nothing waits for", where, exc_info=error)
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
        if not refused:
            traceback.print_exception(error)
        cause = error if refused else f"{type(error).__name__}: {error}"
        print(f"{'stopped' if self._serving else 'startup failed'}: {cause}", file=sys.stderr)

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
