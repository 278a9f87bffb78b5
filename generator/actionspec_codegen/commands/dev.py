"""`codegen dev`."""

import importlib.util
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import click

from .build import OUT, SPECS, Sources, build_and_report, prepare_to_build, stamp

_TICK_MILLISECONDS = 100
_SECONDS_TO_ABANDON_A_START = 3
_FILES_READ_AT_START = ("--env-file", "--server-env-file", "--tokens")
_STANDING_BY = "standing by"
"""What the runtime's `Supervisor.stand_by` prints."""


@click.command()
@SPECS
@OUT
@click.option("--server", metavar="NAME", help="The server to run, if SPECS has several.")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[-- FLAGS]")
def dev(specs: Path, out: Path, server: str | None, flags: tuple[str, ...]) -> None:
    """Build SPECS and serve HTTP, again after each change to a spec or a Python file.

    FLAGS go to the package's `http` command. After a faulty edit, the last good server goes on.
    """
    prepare_to_build(specs, out)
    session = _Session(Sources(specs), out, server, flags)
    try:
        with suppress(KeyboardInterrupt):
            for edited in _python_edits(out):
                session.step(edited)
    finally:
        session.close()


def _python_edits(out: Path) -> Iterator[list[Path]]:
    """At every tick, the Python files that have changed in the project."""
    import watchfiles

    out.mkdir(parents=True, exist_ok=True)
    here = Path.cwd()
    for changes in watchfiles.watch(
        *([here] if out.resolve().is_relative_to(here) else [here, out]),
        watch_filter=watchfiles.PythonFilter(),
        rust_timeout=_TICK_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        yield [Path(path) for _, path in changes]


class _Process:
    """One `http --standby`. It listens once it is sent a line, and stops when its stdin ends."""

    def __init__(self, module: str, flags: Sequence[str], environment: dict[str, str]) -> None:
        self.standing_by = False
        self.url: str | None = None
        self._popen = subprocess.Popen(
            [sys.executable, "-m", module, "http", "--standby", *flags],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=environment,
        )
        self._reader = threading.Thread(target=self._relay_log, daemon=True)
        self._reader.start()

    @property
    def has_ended(self) -> bool:
        return self._popen.poll() is not None

    def listen(self) -> None:
        assert self._popen.stdin
        with suppress(OSError):
            self._popen.stdin.write(b"\n")

    def stop(self) -> None:
        """Wait for its writes in flight. Another Ctrl-C ends it at once."""
        assert self._popen.stdin
        self._popen.stdin.close()
        if not self.standing_by:
            # It does not read its stdin yet, and may never, if the user's code hangs.
            self._popen.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(_SECONDS_TO_ABANDON_A_START)
            self._popen.kill()
        self._popen.wait()
        self._reader.join(1)

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    def _relay_log(self) -> None:
        assert self._popen.stderr
        with open(
            self._popen.stderr.fileno(), encoding="utf-8", errors="replace", closefd=False
        ) as log:
            for line in log:
                if line.endswith(f"{_STANDING_BY}\n") and not self.standing_by:
                    self.standing_by = True
                    continue
                click.echo(line, nl=False, err=True)
                if line.startswith("ready: ") and self.url is None:
                    self.url = line.removeprefix("ready: ").strip()


class _Session:
    """The server that is listening, and the one that takes over once it has started up."""

    def __init__(
        self, sources: Sources, out: Path, server: str | None, flags: Sequence[str]
    ) -> None:
        self._sources, self._out, self._server, self._flags = sources, out, server, list(flags)
        self._current: _Process | None = None
        self._next: _Process | None = None
        self._started_at = 0
        self._url: str | None = None
        self._stamps = {path: stamp(path) for path in _files_read_at_start(flags)}

    def step(self, edited: list[Path]) -> None:
        for path in edited:
            _forget_bytecode(path)
        before, self._stamps = self._stamps, {path: stamp(path) for path in self._stamps}
        if self._sources.changed() or before != self._stamps or any(map(self._is_newer, edited)):
            self._rebuild()
        if self._next and self._next.has_ended:
            self._next.stop()
            self._next = None
            self._report_fault()
        elif self._next and self._next.standing_by:
            if self._current:
                self._current.stop()
            self._current, self._next = self._next, None
            self._current.listen()
        if self._current and self._current.has_ended:
            self._current.stop()
            self._current = None
            self._report_fault()
        if self._current and self._current.url and not self._url:
            self._announce(self._current.url)

    def close(self) -> None:
        processes = [process for process in (self._next, self._current) if process]
        try:
            with suppress(KeyboardInterrupt):
                for process in processes:
                    process.stop()
        finally:
            for process in processes:
                process.kill()

    def _is_newer(self, path: Path) -> bool:
        """False for a file that the latest start has seen, such as one that its build wrote."""
        try:
            stat = path.stat()
        except OSError:
            return True
        return max(stat.st_mtime_ns, stat.st_ctime_ns) > self._started_at

    def _rebuild(self) -> None:
        if build_and_report(self._sources, self._out, check=False):
            self._report_fault()
            return
        if (package := self._package()) is None:
            return
        if self._next:
            self._next.stop()
        for path in (self._out / package).glob("*.py"):
            if self._is_newer(path):
                _forget_bytecode(path)
        self._started_at = time.time_ns()
        module, environment = _importable(self._out / package)
        self._next = _Process(module, self._flags, environment)

    def _package(self) -> str | None:
        specs = self._sources.specs
        chosen = [s for s in specs if self._server in (None, s.package, s.contract.server.name)]
        if len(chosen) == 1:
            return chosen[0].package
        problem = f"name one of these with --server: {', '.join(s.package for s in specs)}"
        if not self._started_at:
            raise click.UsageError(problem)
        click.echo(f"error: {problem}", err=True)
        self._report_fault()
        return None

    def _announce(self, url: str) -> None:
        self._url, self._server = url, self._server or self._package()
        # With `--port 0`, later servers keep the port that the first was given.
        self._flags += ["--port", str(urlsplit(url).port)]
        inspector = f"npx @modelcontextprotocol/inspector --transport http --server-url {url}"
        click.echo(
            f"to try it in the MCP Inspector: {inspector}\nwatching for changes; Ctrl-C stops"
        )

    def _report_fault(self) -> None:
        serving = "the last good server goes on" if self._current else "nothing is being served"
        click.echo(f"{serving}; waiting for a change", err=True)


def _files_read_at_start(flags: Sequence[str]) -> list[Path]:
    """The dotenv file and the tokens, as the flags or the environment name them."""
    words = [
        word for flag in flags for word in (flag.split("=", 1) if flag[:2] == "--" else [flag])
    ]
    paths = [value for flag, value in pairwise(words) if flag in _FILES_READ_AT_START]
    paths += [os.environ.get(name, "") for name in ("ACTIONSPEC_ENV_FILE", "ACTIONSPEC_TOKENS")]
    return [Path(path) for path in paths if path]


def _forget_bytecode(source: Path) -> None:
    """Python would not notice a second edit within a second that keeps the file's size."""
    with suppress(OSError):
        os.unlink(importlib.util.cache_from_source(str(source)))


def _importable(package: Path) -> tuple[str, dict[str, str]]:
    """The name that a package has from here, and an environment in which it can be imported."""
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    parts = Path(os.path.relpath(package)).parts
    if all(part.isidentifier() for part in parts):
        return ".".join(parts), environment
    paths = filter(None, [str(package.parent.resolve()), os.environ.get("PYTHONPATH")])
    return package.name, environment | {"PYTHONPATH": os.pathsep.join(paths)}
