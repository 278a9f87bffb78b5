"""A JSON reply that keeps proxies from hanging up on a long call."""

import asyncio

from starlette.types import Message, Send

SECONDS = 15.0

_START = {
    "type": "http.response.start",
    "status": 200,
    "headers": [(b"content-type", b"application/json"), (b"x-accel-buffering", b"no")],
}


class KeptAlive:
    """A `send` whose `pad` sends spaces until the reply begins. JSON allows those."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._padded = self._replying = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._replying = True
            if self._padded:
                return
        await self._send(message)

    async def pad(self) -> None:
        await asyncio.sleep(SECONDS)
        while not self._replying:
            if not self._padded:
                self._padded = True
                await self._send(_START)
            await self._send({"type": "http.response.body", "body": b" ", "more_body": True})
            await asyncio.sleep(SECONDS)
