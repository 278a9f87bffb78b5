"""Validates the arguments against the input schema, and makes the handler's `input` and `ctx`."""

from contextlib import nullcontext

from ... import jsontext
from ...logs import watch
from ...schema.redact import redact_fields, secret_texts
from ..audit import bounded
from ..calls import Outcome
from ..costly_inputs import (
    HUGE_VALUES,
    LARGE_VALUES,
    MAX_COUNTED_VALUES,
    full_collections_postponed,
)
from ..run import ActionRun, ServedAction, Step


def validate(served: ServedAction, proceed: Step) -> Step:
    shapes, state, action = served.shapes, served.state, served.action
    has_secrets = shapes.input.reaches_secret
    needs_defaults = action.approval != "never" or action.idempotency_key is not None

    def check(run: ActionRun, is_json: bool) -> None:
        run.arguments = shapes.accept(run.call.arguments, is_json=is_json)
        # These are taken now, because a handler may change the lists and objects in its input.
        if needs_defaults:
            _ = run.filled
        if has_secrets:
            run.secrets.add(secret_texts(shapes.input, run.filled, map_keys=True))
            watch(run.secrets)
        if state.audit is not None:
            run.audited = bounded(redact_fields(shapes.input, run.filled))
        served.bound.check(run)

    async def step(run: ActionRun) -> Outcome:
        run.values, problem = jsontext.survey(run.call.arguments, MAX_COUNTED_VALUES)
        # A problem is not final: it may be in an ignored argument, or only that the count ended.
        is_json = problem is None
        run.costly = run.values > LARGE_VALUES or shapes.input.backtracks
        if not run.costly:
            check(run, is_json)
            return await proceed(run)
        with full_collections_postponed if run.values > HUGE_VALUES else nullcontext():
            await run.process_input(lambda: check(run, is_json))
            return await proceed(run)

    return step
