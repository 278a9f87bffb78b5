"""The stages of a call, in order.

Each is a function that is given an action and the rest of the call, and puts its own work in front
of that or around it. An action's stages are joined once, and one that it does not use drops out.
"""

from collections.abc import Sequence

from ..run import ServedAction, Stage, Step
from .approve import approve, spend_approval
from .audit import audit_finish, audit_start
from .authenticate import authenticate
from .authorize import authorize
from .background import background
from .capacity import capacity
from .execute import execute
from .idempotency import claim_key, replay
from .rate_limit import rate_limit
from .validate import validate
from .write import write

STAGES: Sequence[Stage] = (
    audit_finish,
    authenticate,
    capacity,
    validate,
    authorize,
    replay,
    approve,
    claim_key,
    spend_approval,
    rate_limit,
    background,
    audit_start,
    write,
)

TASK_STAGES: Sequence[Stage] = (audit_finish, validate, audit_start, write)
"""What a worker still has to do for a call that `background` took."""


def join(stages: Sequence[Stage], served: ServedAction) -> Step:
    """These stages as one step, which ends by executing the action."""
    step = execute(served)
    for stage in reversed(stages):
        step = stage(served, step)
    return step
