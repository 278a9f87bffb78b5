"""The sessions of the 2025 revisions: whose each is, and which ends when there are too many.

The SDK ties a session to its first credential, which would keep a client that connected signed
out from signing in. Here the first caller to use a session takes it for good. And where the SDK
refuses new sessions once it is full, here an old one of the heaviest user ends.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .peer import HttpPeer
from .pool import Pool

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
    last_used: float = field(default_factory=time.monotonic)
    peers: set[HttpPeer] = field(default_factory=set)
    """Its requests in flight."""

    @property
    def expired(self) -> bool:
        return not self.peers and time.monotonic() - self.last_used > IDLE_SECONDS

    @property
    def is_calling(self) -> bool:
        return any(peer.is_calling for peer in self.peers)


class Sessions:
    """The open sessions. `end` is called with each that has to go, to close the SDK's side."""

    def __init__(self, end: Callable[[Session], object]) -> None:
        self._end = end
        self._by_id: dict[str, Session] = {}
        self._signed_in = Pool[Session](MAX_SIGNED_IN)
        self._signed_out = Pool[Session](MAX_SIGNED_OUT)

    def open(self, session_id: str, peer: HttpPeer, initialize_bytes: int) -> None:
        session = Session(session_id, 1 + initialize_bytes // _BYTES_PER_SESSION)
        self._by_id[session_id] = session
        self._add(session, peer)

    def find(self, session_id: str) -> Session | None:
        session = self._by_id.get(session_id)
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
            self._signed_out.discard(session)
            self._add(session, peer)
        return True

    def leave(self, session: Session, peer: HttpPeer) -> None:
        session.peers.discard(peer)
        session.last_used = time.monotonic()
        self._pool_of(session).touch(session)

    def close(self, session: Session) -> None:
        del self._by_id[session.id]
        self._pool_of(session).discard(session)
        self._end(session)

    def _add(self, session: Session, peer: HttpPeer) -> None:
        session.owner = peer.caller.id if peer.caller else None
        pool = self._pool_of(session)
        while (oldest := next((s for s in pool if not s.peers), None)) and oldest.expired:
            self.close(oldest)
        pool.put(session, session.owner or peer.address, session.weight)
        # Calls in flight have a limit of their own, so sparing their sessions keeps a bound.
        for evicted in pool.evict(lambda other: other is not session and not other.is_calling):
            self.close(evicted)

    def _pool_of(self, session: Session) -> Pool[Session]:
        return self._signed_out if session.owner is None else self._signed_in
