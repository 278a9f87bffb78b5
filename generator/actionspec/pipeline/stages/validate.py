"""Holds the arguments to the input schema, and makes the handler's `input` and `ctx`."""

from ...schema.secrets import masked, secret_texts
from ...text import jsontext
from ..calls import Outcome
from ..run import Run, Served, Step


def validate(served: Served, proceed: Step) -> Step:
    shapes, runtime = served.shapes, served.runtime
    has_secrets = shapes.input.reaches_secret
    upstreams = runtime.upstreams if served.binding.kind == "http" else None

    async def step(run: Run) -> Outcome:
        run.arguments = shapes.accept(run.call.arguments)
        # These are taken now, because a handler may change the lists and objects in its input.
        if has_secrets:
            run.secrets = run.secrets | secret_texts(shapes.input, run.filled)
        if runtime.audit is not None:
            run.shown = jsontext.plain(masked(shapes.input, run.filled))
        # A call that cannot be made must fail here, before anyone is asked to approve it.
        if upstreams is None:
            _ = run.input, run.context
        else:
            upstreams.check(served.name, served.action, run.filled, run.caller)
        return await proceed(run)

    return step
