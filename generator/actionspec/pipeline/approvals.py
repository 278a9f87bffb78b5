"""The requests that wait in the store for a decision, made on a page or by `approvals`.

There is one entry for each distinct call, so a repeat finds the request that it made before.
Deciding runs nothing: an approval issues a ticket, which the call then spends.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal

from ..owners import Owner
from .question import Question
from .store import Pool, Seal, Share, Store

APPROVAL_SECONDS = 600
WAIT_SECONDS = 45
"""Clients commonly give up on a call after 60."""
SECOND_PERSON_SECONDS = 24 * 3600
MAX_WAITING = 50
"""For each caller. A request of over `_MIN_BYTES` counts as several."""
MAX_REASON = 500

_MIN_BYTES = 12_000
_POOL = Pool("approval-requests", 128 * 2**20, per_owner=MAX_WAITING * _MIN_BYTES)
_KEY = "approval-request/"
_DECLINED_KEY = "approval-declined/"
_SECONDS_KEPT_CLOSED = 3600
"""So that its page can still say how it was decided, and a repeat of its call is known as one."""


@dataclass(frozen=True, kw_only=True)
class WaitingRequest:
    """A call that waits for a decision, or whose decision waits for the call."""

    id: str
    """From `new_id`."""
    seconds: int
    """How long it can be decided, and after that, how long the decision holds."""
    question: Question
    asked_by: str
    client: str
    deployment: str
    action: str
    action_digest: str
    caller: str | None
    tenant: str | None
    identity: str
    """The caller's `Owner.identity_in_any_client`."""
    approver_scopes: tuple[str, ...]
    """Empty if it is the caller who decides."""
    is_repeat: bool = False
    """Whether the same call was approved a short while before, and so may have been carried out."""
    state: Literal["waiting", "approved", "declined"] = "waiting"
    approver: str | None = None
    reason: str = ""
    ticket: str | None = None
    closed: bool = False
    """Whether a call has taken the decision, so that the next one asks again."""

    @property
    def time_left(self) -> str:
        seconds = max(0, _expiry(self.id) - time.time())
        unit, size = ("minute", 60) if seconds < 7200 else ("hour", 3600)
        unit, size = ("second", 1) if seconds < 120 else (unit, size)
        count = round(seconds / size)
        return f"{count} {unit}{'' if count == 1 else 's'}"


def new_id(call_fingerprint: str, seconds: int) -> str:
    """Names the call and the expiry, so that an id tells its entry, and whether it is too late."""
    return f"{call_fingerprint}-{int(time.time()) + seconds + 1}-{secrets.token_hex(4)}"


def new_ticket() -> str:
    """The store's key for one approval, which one run spends."""
    return f"approval/{secrets.token_urlsafe(16)}"


def has_expired(id: str) -> bool:
    return 0 < _expiry(id) <= time.time()


def _expiry(id: str) -> int:
    with suppress(ValueError):
        _, expiry, _ = id.split("-")
        return int(expiry)
    return 0


class Approvals:
    """The waiting requests of one server, by its name."""

    def __init__(self, store: Store, server: str) -> None:
        self._store, self._server = store, server
        self.page_url: str | None = None
        """Where an HTTP app serves the page that people sign in to."""

    async def current(self, call_fingerprint: str) -> WaitingRequest | None:
        """The request of the call with this fingerprint, unless it is closed."""
        request = await self.latest(call_fingerprint)
        return request if request and not request.closed else None

    async def latest(self, call_fingerprint: str) -> WaitingRequest | None:
        """As `current`, or else one that was closed within the last hour."""
        return self._unseal(await self._store.get(_KEY + call_fingerprint))

    async def add(self, request: WaitingRequest, owner: Owner) -> WaitingRequest:
        """Gives the request that waits now: this one, or that of a twin call. Raises StoreFull."""
        key, text, expected = _key(request.id), self._seal.seal(asdict(request)), None
        share = Share(_POOL, owner.name, max(len(text), _MIN_BYTES))
        seconds = _expiry(request.id) - time.time()
        while (held := await self._store.swap(key, expected, text, seconds, share)) != expected:
            if (twin := self._unseal(held)) and not twin.closed:
                return twin
            expected = held
        return request

    async def find(self, id: str) -> WaitingRequest | None:
        request = self._unseal(await self._store.get(_key(id))) if _expiry(id) else None
        return request if request and request.id == id else None

    async def waiting(self) -> list[WaitingRequest]:
        """The soonest to expire first."""
        found = map(self._unseal, (await self._store.entries(_POOL)).values())
        return [request for request in found if request and request.state == "waiting"]

    async def decide(
        self, id: str, approved: bool, approver: str | None = None, reason: str = ""
    ) -> bool:
        """False if the request no longer waits. The caller has checked who may decide it."""
        held = await self._store.get(_key(id))
        request = self._unseal(held)
        if request is None or (request.id, request.state) != (id, "waiting"):
            return False
        # Each attempt has a ticket of its own, so that one which loses cannot renew the winner's.
        ticket = new_ticket() if approved else None
        if ticket:
            await self._store.issue(ticket, request.seconds)
        decided = replace(
            request,
            state="approved" if approved else "declined",
            question=request.question._replace(arguments={}),
            approver=approver,
            reason=reason.strip()[:MAX_REASON],
            ticket=ticket,
        )
        if not await self._replace(held, decided, request.seconds):
            return False
        if not approved:
            # Apart from the request, which the next call replaces while a form may still be open.
            await self._store.put(_key(id, _DECLINED_KEY), str(time.time()), request.seconds)
        return True

    async def declined_since(self, call_fingerprint: str, moment: float) -> bool:
        """Whether a request of this call was declined after that time."""
        return float(await self._store.get(_DECLINED_KEY + call_fingerprint) or 0) >= moment

    async def close(self, request: WaitingRequest) -> None:
        """Note that a call has taken this request's decision."""
        held = await self._store.get(_key(request.id))
        if self._unseal(held) == request:
            await self._replace(held, replace(request, closed=True), _SECONDS_KEPT_CLOSED)

    async def withdraw(self, call_fingerprint: str) -> None:
        """Drop this call's request, since its question was answered in another way."""
        await self._store.delete(_KEY + call_fingerprint)

    async def _replace(self, held: str | None, request: WaitingRequest, seconds: int) -> bool:
        text = self._seal.seal(asdict(request))
        return await self._store.swap(_key(request.id), held, text, seconds) == held

    def _unseal(self, text: str | None) -> WaitingRequest | None:
        if not (fields := text and self._seal.unseal(text)):
            return None
        fields["question"] = Question(*fields["question"])
        fields["approver_scopes"] = tuple(fields["approver_scopes"])
        return WaitingRequest(**fields)

    @cached_property
    def _seal(self) -> Seal:
        # Not bound to the settings, which `approvals` does not have. A request's id is.
        return Seal(self._store.secret, f"approval requests of {self._server}")


def _key(id: str, prefix: str = _KEY) -> str:
    return prefix + id.partition("-")[0]
