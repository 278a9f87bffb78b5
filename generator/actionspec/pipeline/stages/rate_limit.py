"""Enforces the action's `rateLimit` for each caller.

The limit counts runs, so approvals that were saved up cannot all be used at once. Approval
questions are held to the same rate by a count of their own.
"""

import hashlib
from typing import Literal

from ...contract.rates import parse_rate
from ...errors import RateLimited
from ..calls import Outcome, Refused
from ..run import ActionRun, ServedAction, Step


def rate_limit(served: ServedAction, proceed: Step) -> Step:
    async def step(run: ActionRun) -> Outcome:
        await check_rate_limit(run, "runs")
        return await proceed(run)

    return proceed if served.action.rate_limit is None else step


async def check_rate_limit(
    run: ActionRun, counter: Literal["runs", "questions"], *, count: bool = True
) -> None:
    """Raises Refused if this caller's counter is at the limit. Otherwise, adds to it if `count`."""
    served = run.served
    if served.action.rate_limit is None:
        return
    whose = hashlib.sha256(run.owner.name.encode()).hexdigest()[:32]
    key = f"{counter}/{served.state.contract.server.name}/{served.name}/{whose}"
    wait = await served.state.store.hit(key, parse_rate(served.action.rate_limit), count=count)
    if wait is not None:
        raise Refused(RateLimited(wait))
