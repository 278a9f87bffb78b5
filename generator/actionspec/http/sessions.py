"""The sessions of the 2025 revisions: whose each is, and which ends when there are too many.

The SDK ties a session to its first credential, which would keep a client that connected signed
out from signing in. Here the first caller to use a session takes it for good. And where the SDK
refuses new sessions once it is full, here an old one of the heaviest user ends.
"""

import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from .peer import HttpPeer

MAX_SIGNED_IN = 10_000
MAX_SIGNED_OUT = 2_000
IDLE_SECONDS = 30 * 60
MAX_INITIALIZE_BYTES = 64 * 2**10

_BYTES_PER_SESSION = 2 * 2**10
"""A session keeps its `initialize`, so a larger one counts as several."""


@dataclass(eq=False)
class Session:
    """What is known here of one of the SDK's sessions."""

    id: str
    weight: int
    owner: str | None = None
    """The id of the caller who took it."""
    holder: str | None = None
    """Whose share of the limit it uses: its owner's, or that of the address which opened it."""
    last_used: float = 0
    peers: set[HttpPeer] = field(default_factory=set)
    """Its requests in flight."""

    @property
    def expired(self) -> bool:
        return not self.peers and time.monotonic() - self.last_used > IDLE_SECONDS


class Sessions:
    """The open sessions. `end` is called with each that has to go, to close the SDK's side."""

    def __init__(self, end: Callable[[Session], object]) -> None:
        self._end = end
        self._signed_in, self._signed_out = _Pool(MAX_SIGNED_IN), _Pool(MAX_SIGNED_OUT)

    def open(self, session_id: str, peer: HttpPeer, initialize_bytes: int) -> None:
        self._add(Session(session_id, 1 + initialize_bytes // _BYTES_PER_SESSION), peer)

    def find(self, session_id: str) -> Session | None:
        session = self._signed_in.by_id.get(session_id) or self._signed_out.by_id.get(session_id)
        if session and session.expired:
            self.close(session)
            return None
        return session

    def enter(self, session: Session, peer: HttpPeer) -> bool:
        """Whether this client may use the session. If so it is theirs, and `leave` must follow."""
        caller_id = peer.caller.id if peer.caller else None
        if session.owner not in (None, caller_id):
            return False
        session.peers.add(peer)
        if session.owner != caller_id:
            self._signed_out.remove(session)
            self._add(session, peer)
        return True

    def leave(self, session: Session, peer: HttpPeer) -> None:
        session.peers.discard(peer)
        self._pool_of(session).touch(session)

    def close(self, session: Session) -> None:
        self._pool_of(session).remove(session)
        self._end(session)

    def _add(self, session: Session, peer: HttpPeer) -> None:
        session.owner = peer.caller.id if peer.caller else None
        session.holder = session.owner or peer.address
        pool = self._pool_of(session)
        while spare := pool.next_to_end(room=session.weight):
            self.close(spare)
        pool.add(session)

    def _pool_of(self, session: Session) -> "_Pool":
        return self._signed_out if session.owner is None else self._signed_in


class _Pool:
    """Sessions that share a limit, the least recently used first."""

    def __init__(self, limit: int) -> None:
        self.by_id: OrderedDict[str, Session] = OrderedDict()
        self._free = limit
        self._held: Counter[str | None] = Counter()

    def add(self, session: Session) -> None:
        self.by_id[session.id] = session
        self._free -= session.weight
        self._held[session.holder] += session.weight
        self.touch(session)

    def remove(self, session: Session) -> None:
        del self.by_id[session.id]
        self._free += session.weight
        self._held[session.holder] -= session.weight
        if not self._held[session.holder]:
            del self._held[session.holder]

    def touch(self, session: Session) -> None:
        if session.id in self.by_id:
            session.last_used = time.monotonic()
            self.by_id.move_to_end(session.id)

    def next_to_end(self, room: int) -> Session | None:
        """A session that has expired, or one that must go to make this much room."""
        oldest = next((session for session in self.by_id.values() if not session.peers), None)
        if oldest and oldest.expired:
            return oldest
        if self._free >= room:
            return None
        # Calls in flight have a limit of their own, so sparing their sessions keeps a bound.
        idle = (s for s in self.by_id.values() if not any(peer.is_calling for peer in s.peers))
        heaviest = max(self._held.values(), default=0)
        first = None
        for session in idle:
            if self._held[session.holder] == heaviest:
                return session
            first = first or session
        return first
