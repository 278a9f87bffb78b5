"""A server and a host in one process, with real MCP messages between them."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, Self, TypeAlias

from ..context import Caller
from ..contract import current_name
from ..mcp.content import gives_text
from ..mcp.protocol import NEWEST
from ..mcp.server.factory import sdk_server
from ..mcp.server.peer import Peer
from ..mcp.server.stream import StreamServer
from ..pipeline.server import Server
from .reply import Message
from .session import Approve, Session

ServerSource: TypeAlias = Callable[..., Server[Any]] | Server[Any]
"""A generated package's `create_server`, or a server that it has made."""


def server_from(source: ServerSource, **options: Any) -> Server[Any]:
    """Raises TypeError for options that come too late, since the server is made already."""
    if not isinstance(source, Server):
        return source(**options)
    if given := [name for name, value in options.items() if value is not None]:
        raise TypeError(f"this server is made already, so give `{given[0]}` to `create_server`")
    return source


class Harness(Session):
    """A host that is connected to a server in this process. Use it with `async with`.

    Args:
        create_server: A generated package's, or a server that it has made.
        services: Stands in for what `lifespan` would build.
        options: Any other arguments of `create_server`, such as `settings` and `audit`.
    """

    def __init__(
        self,
        create_server: ServerSource,
        *,
        revision: str = NEWEST,
        caller: Caller | None = None,
        approve: Approve = None,
        services: Any = None,
        timeout: float = 30,
        **options: Any,
    ) -> None:
        super().__init__(revision=revision, approve=approve, timeout=timeout)
        self.server = server_from(create_server, services=services, **options)
        self.caller = caller

    async def __aenter__(self) -> Self:
        sdk = sdk_server(self.server, lambda _: Peer(self.caller))
        # An empty line ends each queue.
        self._to_server, from_server = asyncio.Queue[bytes](), asyncio.Queue[bytes]()
        stream = StreamServer(sdk, from_server.put_nowait)

        async def serve() -> None:
            try:
                async with stream.running():
                    while line := await self._to_server.get():
                        await stream.receive(line)
            finally:
                from_server.put_nowait(b"")
                self.ended("the server stopped")

        async def listen() -> None:
            while line := await from_server.get():
                await self.received(json.loads(line))

        self._tasks = asyncio.gather(serve(), listen())
        try:
            self.about = await self.handshake()
        except BaseException:
            # If the lifespan failed, its own error is the one to show.
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._to_server.put_nowait(b"")
        await self._tasks

    async def send(self, message: Message) -> None:
        self._to_server.put_nowait(json.dumps(message).encode())

    def _gives_text(self, action: str) -> bool:
        served = self.server.actions.get(current_name(self.server.actions, action))
        return served is not None and gives_text(served)
