"""Whether a server could carry a call out now, for a load balancer to ask."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from ..invoke import Threads, invoke
from ..logs import log, log_fault
from .state import ServerState

SECONDS_TO_ANSWER = 3


class Readiness:
    """Asks the store, each binding and the `ready` hook."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._threads = Threads("the `ready` hook")
        self._asking: asyncio.Future[list[bool]] | None = None
        self._failing: dict[str, str] = {}

    async def check(self) -> bool:
        """Anyone may ask, so those who ask at the same time share one round of questions."""
        if not self._state.lifespan.is_open or self._state.writes.draining:
            return False
        if self._asking is None or self._asking.done():
            probes = self._probes().items()
            self._asking = asyncio.gather(*(self._answers(name, probe) for name, probe in probes))
        return all(await asyncio.shield(self._asking))

    def _probes(self) -> dict[str, Callable[[], Awaitable[object]]]:
        state = self._state
        probes: dict[str, Callable[[], Awaitable[object]]] = {"the store": state.store.ping}
        for binding in state.bindings.values():
            probes |= binding.probes()
        if hook := state.hooks.ready:
            probes["the `ready` hook"] = partial(
                invoke, hook, state.services, threads=self._threads
            )
        return probes

    async def _answers(self, name: str, probe: Callable[[], Awaitable[object]]) -> bool:
        """Logs each change, and not each of the many probes that find the same."""
        problem, cause = f"did not answer within {SECONDS_TO_ANSWER} seconds", None
        try:
            with anyio.move_on_after(SECONDS_TO_ANSWER):
                problem = "answered False" if await probe() is False else ""
        except Exception as error:  # noqa: BLE001
            problem, cause = f"failed with {type(error).__name__}", error
        if problem != self._failing.get(name, ""):
            self._failing[name] = problem
            if problem:
                log_fault(logging.WARNING, f"not ready: {name} {problem}", cause)
            else:
                log.info("%s answers again", name)
        return not problem
