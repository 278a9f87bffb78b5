"""One line that tries every read-only action."""

import asyncio
from itertools import islice
from typing import Any

from .. import jsontext
from ..context import Caller
from ..pipeline.calls import Approval, Call, Failure, approve
from ..pipeline.server import Server
from ..schema.samples.values import samples
from .harness import ServerSource, server_from

_FAULTS = ("InternalError", "Unimplemented", "UpstreamFailed")
_REFUSALS = ("Forbidden", "Unauthenticated")


def check_read_only(
    create_server: ServerSource,
    *,
    services: Any = None,
    caller: Caller | None = None,
    calls: int = 25,
    **options: Any,
) -> None:
    """Call each read-only action with valid input, and raise AssertionError if one breaks.

    An action that refuses the caller every time was not checked, so that raises too.

    By default the caller has the scopes that each action needs. `options`, such as `settings`, go
    to `create_server`. Call this from a plain test function: it runs an event loop of its own.
    """
    server = server_from(create_server, services=services, **options)
    if not any(action.read_only for action in server.actions.values()):
        raise AssertionError("the server has no read-only action, so nothing was checked")
    if faults := asyncio.run(_faults(server, caller, calls)):
        raise AssertionError("\n".join(faults))


async def _faults(server: Server[Any], caller: Caller | None, calls: int) -> list[str]:
    faults = []
    async with server.running():
        for name, action in server.actions.items():
            if not action.read_only:
                continue
            inputs = list(islice(samples(action.input), calls))
            if not inputs:
                faults.append(f"no valid input for {name} was found; give its fields `examples`")
            refused: list[Failure] = []
            for arguments in inputs:
                who = caller or Caller("check_read_only", action.scopes)
                outcome = await server.call(
                    Call(name, arguments, who, approval=Approval(ask=approve))
                )
                if isinstance(outcome, Failure) and outcome.tag in _FAULTS:
                    faults.append(f"{name} {jsontext.dumps(arguments)} gave {outcome.text}")
                    break
                if isinstance(outcome, Failure) and outcome.tag in _REFUSALS:
                    refused.append(outcome)
            if inputs and len(refused) == len(inputs):
                advice = "give a `caller` that may call it"
                faults.append(f"every call of {name} gave {refused[0].text}; {advice}")
    return faults
