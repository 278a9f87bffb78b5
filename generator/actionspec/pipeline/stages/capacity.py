"""Refuses a call at once if the server is full or is shutting down."""

from ...errors import RateLimited
from ..calls import Failure, Outcome
from ..run import Run, Served, Step
from .write import shutting_down

_FULL = "The server has too many calls in flight, and did not run this one. Retry shortly."


def capacity(served: Served, proceed: Step) -> Step:
    room, writes = served.runtime.capacity, served.runtime.writes

    async def step(run: Run) -> Outcome:
        if writes.draining:
            return shutting_down()
        call = run.call
        client = call.caller.id if call.caller else call.address
        if not room.take(served.name, client):
            return Failure.of(RateLimited(1, _FULL))
        try:
            return await proceed(run)
        finally:
            room.release(served.name, client)

    return step
