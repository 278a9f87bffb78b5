"""Makes the builds of one output folder take turns."""

import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def locked(out: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold the lock of an existing folder. The system frees it however the process ends.

    `waiting` is called once if another build has the lock.
    """
    descriptor = _open(out)
    try:
        if not _acquire(descriptor):
            waiting()
            while not _acquire(descriptor):
                time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _open(out: Path) -> int:
        """Windows locks only files, and one inside `out` would be committed."""
        name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:32]
        return os.open(Path(tempfile.gettempdir(), f"codegen-{name}.lock"), os.O_CREAT | os.O_RDWR)

    def _acquire(descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _open(out: Path) -> int:
        return os.open(out, os.O_RDONLY)

    def _acquire(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error is from a network disk that cannot lock a folder.
            return not isinstance(error, BlockingIOError)
        return True
