"""Real Redis servers on loopback."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from redis import Redis

from .needs import program
from .serving import free_port

SECRET = {"ACTIONSPEC_SECRET": "s" * 32}


@contextmanager
def listening(command, port):
    """Run a command until the block ends. The block begins once the port takes connections."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


class RedisServer:
    """Use it with `with`. It keeps a snapshot in the folder only when it is told to SAVE."""

    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        own = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", folder]
        self._command = [program("redis-server"), *own, *options]
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._running.enter_context(listening(self._command, self.port))

    def kill(self):
        self._running.close()

    def restart(self):
        self.kill()
        self.start()

    def command(self, *words):
        with Redis("127.0.0.1", self.port) as client:
            return client.execute_command(*words)
