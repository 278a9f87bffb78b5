"""The answer to one call as the upstream wrote it, since the SDK rounds a number to a float."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import httpx2

from ...schema.numbers import Literals
from ..results import DoesNotFit, RawResult

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_MORE_THAN_A_FLOAT_HOLDS = b"0" * 16


@dataclass(eq=False)
class Answer:
    """What a call waits for. The transport that sends the call fills in `body`."""

    is_patient: bool
    """Whether its action says how long the upstream may take."""
    body: bytes | bytearray = b""
    """One message, or a stream of events that holds it."""

    def structured_content(self) -> RawResult:
        for text in self._messages():
            literals = Literals()
            match literals.loads(text):
                case {"result": {"structuredContent": value}}:
                    return RawResult(value, literals)
        raise DoesNotFit("It did not come in the response to its request.")

    def _messages(self) -> list[str]:
        if self.body.lstrip().startswith(b"{"):
            return [self.body.decode()]
        headers = {"content-type": "text/event-stream"}
        request = httpx2.Request("POST", "/")
        response = httpx2.Response(200, headers=headers, content=bytes(self.body), request=request)
        events = httpx2.EventSource(response, max_event_size=None)
        return [event.data for event in events if event.event == "message" and event.data][::-1]


# The SDK sends a message in the context of the task that made it.
awaited: ContextVar[Answer | None] = ContextVar("awaited", default=None)


@contextmanager
def awaiting(answer: Answer) -> Iterator[None]:
    outer = awaited.set(answer)
    try:
        yield
    finally:
        awaited.reset(outer)


def has_long_number(text: bytes | bytearray) -> bool:
    """A quick test of whether JSON may hold a number that a float would round."""
    return _MORE_THAN_A_FLOAT_HOLDS in text.translate(_ZEROS, b".")
