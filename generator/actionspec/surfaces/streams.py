"""Keeping a process's real stdin and stdout for the protocol alone."""

import os
import sys
from functools import cache


@cache
def claim_stdout() -> int:
    """A descriptor of the real stdout. Whatever else writes to stdout now reaches stderr."""
    wire = os.dup(1)
    _redirect(2, 1)
    sys.stdout = sys.stderr
    return wire


@cache
def claim_stdin() -> int:
    """A descriptor of the real stdin. Whatever else reads stdin now finds it empty."""
    wire = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        _redirect(nothing.fileno(), 0)
    return wire


def _redirect(source: int, descriptor: int) -> None:
    os.dup2(source, descriptor)
    if sys.platform == "win32":
        # Child processes inherit the Win32 handle, which `dup2` may leave as it was.
        from mcp.os.win32.utilities import rebind_std_handle_to_fd

        rebind_std_handle_to_fd(descriptor)
