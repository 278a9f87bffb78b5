"""A JSON reply that keeps proxies from hanging up on a long call."""

import asyncio
from typing import Self

from starlette.types import Message, Send

SECONDS = 15.0

_START = {
    "type": "http.response.start",
    "status": 200,
    "headers": [(b"content-type", b"application/json"), (b"x-accel-buffering", b"no")],
}


class KeptAlive:
    """A `send` that sends a space now and then until the reply begins. JSON allows those."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._padding: asyncio.Task[None] | None = None
        self._started = False

    def __enter__(self) -> Self:
        self._timer = asyncio.get_running_loop().call_later(SECONDS, self._begin)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._padding:
            self._padding.cancel()

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.__exit__()
            if self._started:
                return
        await self._send(message)

    def _begin(self) -> None:
        self._padding = asyncio.create_task(self._pad())

    async def _pad(self) -> None:
        self._started = True
        await self._send(_START)
        while True:
            await self._send({"type": "http.response.body", "body": b" ", "more_body": True})
            await asyncio.sleep(SECONDS)
