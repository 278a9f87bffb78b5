"""A server in a real process, on stdio, held to the rules of that transport."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Self

from ..mcp.protocol import NEWEST
from .reply import Message
from .session import Approve, Session

_MAX_LINE_BYTES = 2**30


class Spawned(Session):
    """A host that runs a server's `command`. Leaving its `async with` expects a clean exit.

    It raises AssertionError, with the server's stderr, if the server writes anything but JSON-RPC
    to stdout, dies, or does not answer within `timeout` seconds.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        revision: str = NEWEST,
        approve: Approve = None,
        timeout: float = 30,
        status: int = 0,
    ) -> None:
        """`env` adds to this process's environment, and `status` is the exit status to expect."""
        super().__init__(revision=revision, approve=approve, timeout=timeout)
        self._command, self._cwd = command, cwd
        # So that no test finds the keys and limits of an earlier one.
        own = {"ACTIONSPEC_STORE": "memory", "ACTIONSPEC_NO_BROWSER": "1"}
        self._env = {**os.environ, **own, **(env or {})}
        self._status = status
        self._stderr = bytearray()
        self._stray: bytes | None = None

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def diagnosis(self) -> str:
        return f"\n--- the server's stderr ---\n{self.stderr}" if self._stderr else ""

    async def __aenter__(self) -> Self:
        self.process = await asyncio.create_subprocess_exec(
            *self._command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=self._cwd,
            env=self._env,
            limit=_MAX_LINE_BYTES,
        )
        self._errors = asyncio.create_task(self._read_stderr())
        self._output = asyncio.create_task(self._read_stdout())
        try:
            self.about = await self.handshake()
        except BaseException:
            await self._kill()
            raise
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()
        if failure is None:
            await asyncio.wait([self._output], timeout=self.timeout)
        ended = self._output.done()
        await self._kill()
        if failure is not None:
            return
        if self._stray is not None:
            raise AssertionError(f"stray output on stdout: {self._stray!r}{self.diagnosis()}")
        if not ended:
            raise AssertionError(f"the server did not exit when stdin closed{self.diagnosis()}")
        if self.process.returncode != self._status:
            raise AssertionError(
                f"the server exited with {self.process.returncode}{self.diagnosis()}"
            )

    async def send(self, message: Message) -> None:
        await self.write(json.dumps(message).encode() + b"\n")

    async def write(self, data: bytes) -> None:
        """Put any bytes on the server's stdin."""
        assert self.process.stdin is not None
        # If the server has died, the reader of stdout says so, with the cause.
        with suppress(ConnectionError):
            self.process.stdin.write(data)
            await self.process.stdin.drain()

    async def _read_stdout(self) -> None:
        assert self.process.stdout is not None
        async for line in self.process.stdout:
            try:
                message = json.loads(line)
            except ValueError:
                message = None
            if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
                await self.received(message)
            elif self._stray is None:
                self._stray = line[:200]
                self.ended(f"stray output on stdout: {self._stray!r}")
        await self._errors
        self.ended(f"the server exited with {await self.process.wait()}")

    async def _read_stderr(self) -> None:
        assert self.process.stderr is not None
        while chunk := await self.process.stderr.read(2**16):
            self._stderr += chunk

    async def _kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.process.kill()
        # A child of the server may hold the pipes open for ever.
        await asyncio.wait([self._output], timeout=1)
        self._output.cancel()
        self._errors.cancel()
