"""Refuses a call at once if the server is full or is shutting down."""

from ...errors import RateLimited
from ..calls import Failure, Outcome
from ..run import ActionRun, ServedAction, Step
from .write import shutting_down

_FULL = "The server has too many calls in flight, and did not run this one. Retry shortly."


def capacity(served: ServedAction, proceed: Step) -> Step:
    room, writes = served.state.capacity, served.state.writes

    async def step(run: ActionRun) -> Outcome:
        if writes.draining:
            return shutting_down()
        owner = run.owner.name
        if not room.take(served.name, owner):
            return Failure.of(RateLimited(1, _FULL))
        try:
            return await proceed(run)
        finally:
            room.release(served.name, owner)

    return step
