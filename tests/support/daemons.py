"""Other people's servers, such as Redis or Gitea, in processes that end with a `with` block."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2


@contextmanager
def running(command, **options):
    """Run a command until the block ends. The options are those of `Popen`."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def listening(command, port):
    """Like `running`, but the block begins once the port takes connections."""

    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(command, stdout=subprocess.DEVNULL) as process:
        wait_until_ready(process, is_open)
        yield process


def wait_until_ready(process, is_ready, log=None):
    """Fails, with the end of its log file, if the process exits or takes over two minutes."""
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if is_ready():
                return
        time.sleep(0.02)
    ending = log.read_text()[-10_000:] if log else ""
    raise AssertionError(f"{process.args[0]} did not start:\n{ending}")
