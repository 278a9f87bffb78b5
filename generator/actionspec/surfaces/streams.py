"""Keeping a process's real stdin and stdout for the protocol alone."""

import os
import sys
from functools import cache
from typing import BinaryIO


@cache
def claim_stdout() -> BinaryIO:
    """From here to the end of the process, whatever else writes to stdout reaches stderr."""
    wire = os.fdopen(os.dup(1), "wb")
    _redirect(2, 1)
    sys.stdout = sys.stderr
    return wire


@cache
def abandon_stdout() -> None:
    """Drop whatever is still to be sent, so that a host that has stopped reading holds nothing up.

    For a signal handler: the write that the signal interrupted starts again, and now ends.
    """
    wire = claim_stdout().fileno()
    # The copy keeps the pipe open, or the host would take the process for ended before it is.
    os.dup(wire)
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), wire, inheritable=False)


@cache
def claim_stdin() -> BinaryIO:
    """From here on, whatever else reads stdin finds it empty."""
    wire = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        _redirect(nothing.fileno(), 0)
    return wire


def _redirect(source: int, descriptor: int) -> None:
    os.dup2(source, descriptor)
    if sys.platform == "win32":
        # Child processes inherit the Win32 handle, which `dup2` may leave as it was.
        from mcp.os.win32.utilities import rebind_std_handle_to_fd

        rebind_std_handle_to_fd(descriptor)
