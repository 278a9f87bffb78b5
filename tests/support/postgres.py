"""A real PostgreSQL on loopback, and a pgbouncer in transaction mode in front of it."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .daemons import wait_until_ready
from .needs import lacking, program
from .serving import free_port

# Neither program runs as root.
_USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
_POOLER = """
[databases]
* = host=127.0.0.1 port={port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {pooler_port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = 30
server_round_robin = 1
"""
PASSWORD = "correct-horse-battery"


class Postgres:
    """Use it with `with`. `postgres` is its superuser, and `app` a plain role with a password."""

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = (debian[-1] if debian else Path(program("initdb")).resolve()).parent
        self._pgbouncer = program("pgbouncer")
        self.port, self.pooler_port = free_port(), free_port()

    def url(self, user="app", port=None):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{port or self.port}/postgres"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if _USER:
            shutil.chown(self._folder, _USER)
        options = ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8"]
        if self._spawn(self._bin / "initdb", *options, "--locale=C", "data").wait():
            lacking("initdb failed")
        rules = "host all app 127.0.0.1/32 password\nhost all all 127.0.0.1/32 trust\n"
        (self._folder / "data/pg_hba.conf").write_text(rules)
        (self._folder / "users").write_text(f'"app" "{PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(_POOLER.format_map(vars(self)))
        self._pooler = self._spawn(self._pgbouncer, "pooler.ini")
        self.start()
        self.psql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        self._pooler.kill()
        self._pooler.wait()
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "fsync=off"]
        self._server = self._spawn(self._bin / "postgres", "-D", "data", *options)
        ready = [self._bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", self.port]
        wait_until_ready(self._server, lambda: self._spawn(*ready).wait() == 0)

    def stop(self):
        self._server.send_signal(signal.SIGINT)
        self._server.wait()

    def psql(self, script):
        """Run a script as the superuser. Gives the rows that it prints, as text."""
        command = [self._bin / "psql", "-qAtX", "-v", "ON_ERROR_STOP=1", self.url("postgres")]
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def _spawn(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(list(map(str, command)), cwd=self._folder, user=_USER, **quiet)
