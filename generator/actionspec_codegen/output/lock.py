"""Makes the builds of one output folder take turns, whoever runs them."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import filelock

    @contextmanager
    def locked(out: Path, waiting: Callable[[], None]) -> Iterator[None]:
        """Hold the lock of an existing folder. `waiting` is called if another build has it."""
        # Windows locks only files. This one is removed when it is released.
        lock = filelock.FileLock(out / ".codegen.lock")
        try:
            held = lock.acquire(timeout=0)
        except filelock.Timeout:
            waiting()
            held = lock.acquire()
        with held:
            yield

else:
    import fcntl

    @contextmanager
    def locked(out: Path, waiting: Callable[[], None]) -> Iterator[None]:
        """Hold the lock of an existing folder. `waiting` is called if another build has it."""
        # Locking the folder itself leaves no file to commit, and none that only its owner can open.
        folder = os.open(out, os.O_RDONLY)
        try:
            # Some network disks cannot lock a folder, which is no reason not to build on them.
            with suppress(OSError):
                try:
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    waiting()
                    fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
