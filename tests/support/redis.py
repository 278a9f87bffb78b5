"""Real Redis servers on loopback."""

import asyncio
import shutil
import socket
from contextlib import ExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

from redis import Redis

from .daemons import listening, wait_until_ready
from .needs import program
from .serving import free_port, until

SECRET = {"ACTIONSPEC_SECRET": "s" * 32}


class RedisServer:
    """Use it with `with`. It keeps an append-only file in a folder of its own inside this one."""

    def __init__(self, folder, *options, command="redis-server"):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.folder = folder / f"redis-{self.port}"
        self.folder.mkdir()
        own = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self.folder]
        own += ["--appendonly", "yes", "--appendfsync", "always"]
        self._command = [program(command), *own, *options]
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        process = self._running.enter_context(listening(self._command, self.port))
        wait_until_ready(process, lambda: not self._is_loading())

    def _is_loading(self):
        with socket.create_connection(("127.0.0.1", self.port)) as probe:
            probe.sendall(b"PING\r\n")
            return probe.recv(64).startswith(b"-LOADING")

    def kill(self):
        self._running.close()

    def restart(self):
        self.kill()
        self.start()

    def back_up(self):
        """Gives a function that restarts it with the data that it has now."""
        backup = shutil.copytree(self.folder, self.folder.with_suffix(".backup"))

        def restore():
            self.kill()
            shutil.rmtree(self.folder)
            backup.rename(self.folder)
            self.start()

        return restore

    def command(self, *words):
        with Redis("127.0.0.1", self.port) as client:
            return client.execute_command(*words)


@asynccontextmanager
async def _address_of(primary):
    """One URL, whose new connections go to whichever server `primary()` gives."""

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        back_reader, back_writer = await asyncio.open_connection("127.0.0.1", primary().port)
        await asyncio.gather(pipe(reader, back_writer), pipe(back_reader, writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as listener:
        yield f"redis://127.0.0.1:{listener.sockets[0].getsockname()[1]}"


@asynccontextmanager
async def failing_over(folder):
    """A primary and its replica under one `url`, which moves when the old one is demoted."""
    with (
        RedisServer(folder, "--repl-diskless-sync-delay", 0) as old,
        RedisServer(folder, "--replicaof", "127.0.0.1", old.port) as new,
    ):
        await until(lambda: new.command("INFO", "replication")["master_link_status"] == "up")

        def demote():
            old.command("REPLICAOF", "127.0.0.1", new.port)
            pair.primary = new

        pair = SimpleNamespace(primary=old, new=new, demote=demote)
        pair.promote = lambda: new.command("REPLICAOF", "NO", "ONE")
        async with _address_of(lambda: pair.primary) as pair.url:
            yield pair
