"""A script that ends a process group once its standard input closes, or a byte arrives there.

It runs in a process of its own, so that the group ends even if the server is killed.
"""

import os
import signal
import sys
import time
from contextlib import suppress

SECONDS_TO_EXIT = 1


def main(group: int) -> None:
    os.read(0, 1)
    with suppress(ProcessLookupError, PermissionError):
        # The child's input has closed too, which is how MCP asks a server to exit.
        for stop in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + SECONDS_TO_EXIT
            while time.monotonic() < deadline:
                os.killpg(group, 0)
                time.sleep(0.01)
            os.killpg(group, stop)


if __name__ == "__main__":
    main(int(sys.argv[1]))
