"""Gives the audit trail a `started` record before a write, and a `finished` one for any call."""

import time

from ..calls import Failure, Outcome
from ..failures import run_catching
from ..run import ActionRun, ServedAction, Step
from ..telemetry import internal_error


def audit_start(served: ServedAction, proceed: Step) -> Step:
    if (trail := served.state.audit) is None or served.action.read_only:
        return proceed

    async def step(run: ActionRun) -> Outcome:
        try:
            await trail.store(
                trail.record(run.call, run.id, run.audited, run.approval, run.approver)
            )
        except Exception as error:  # noqa: BLE001
            problem = f"{served.name} did not run, because its audit record cannot be stored"
            return Failure.of(internal_error(problem, error))
        return await proceed(run)

    return step


def audit_finish(served: ServedAction, proceed: Step) -> Step:
    if (trail := served.state.audit) is None:
        return proceed

    async def step(run: ActionRun) -> Outcome:
        began, outcome = time.perf_counter(), None
        try:
            outcome = await run_catching(proceed, run)
            return outcome
        finally:
            record = trail.record(run.call, run.id, run.audited, run.approval, run.approver)
            await trail.finish(record, outcome, time.perf_counter() - began)

    return step
