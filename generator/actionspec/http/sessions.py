"""The sessions of the 2025 revisions, with their owners and their eviction.

A client may connect signed out and sign in later, so a session belongs to the first caller who uses
it. A server that keeps no sessions seals what it needs to know into the session id instead.
"""

import secrets
import time
from functools import cached_property, lru_cache
from typing import Any

from mcp.server.connection import Connection
from mcp.types import InitializeRequestParams
from pydantic import ValidationError

from ..mcp.server.dispatch import InFlight, Outbound, sessionless
from ..pipeline.server import Server
from ..pipeline.store.seal import Seal
from ..shares import EvictingPool
from .peer import HttpPeer

MAX_SIGNED_IN = 10_000
MAX_SIGNED_OUT = 2_000
IDLE_SECONDS = 30 * 60
MAX_INITIALIZE_BYTES = 64 * 2**10

_BYTES_PER_SESSION = 2 * 2**10
"""A session keeps its `initialize`, so a larger one counts as several."""
_MAX_SEALED_NAME = 64
"""Characters of a client's name, version or title, so that a proxy takes the id in a header."""
_MAX_SEALED_ID = 4096


class HttpSession:
    """One client, from its `initialize` until it ends the session or is evicted."""

    def __init__(self, weight: int) -> None:
        self.id = secrets.token_hex(16)
        self.weight = weight
        self.identity = ""
        """Of the caller who took it, in one tenant. Empty until a signed-in caller uses it."""
        self.last_used = time.monotonic()
        self.peers: set[HttpPeer] = set()
        """Its HTTP requests in flight."""
        self.in_flight = InFlight()
        self.outbound = Outbound(None, self.in_flight)
        """Reaches the client while it holds a GET stream open."""
        self.connection = Connection.for_loop(self.outbound, session_id=self.id)

    @property
    def is_idle(self) -> bool:
        return all(peer.gone for peer in self.peers)

    @property
    def expired(self) -> bool:
        return time.monotonic() - self.last_used > IDLE_SECONDS and self.is_idle

    @property
    def is_calling(self) -> bool:
        return any(peer.is_calling for peer in self.peers)


class Sessions:
    """The open sessions of one process."""

    def __init__(self) -> None:
        self._by_id: dict[str, HttpSession] = {}
        self._signed_in = EvictingPool[HttpSession](MAX_SIGNED_IN)
        self._signed_out = EvictingPool[HttpSession](MAX_SIGNED_OUT)

    def open(self, peer: HttpPeer, initialize_bytes: int) -> HttpSession:
        session = HttpSession(1 + initialize_bytes // _BYTES_PER_SESSION)
        self._by_id[session.id] = session
        self._add(session, peer)
        return session

    def find(self, session_id: str) -> HttpSession | None:
        session = self._by_id.get(session_id)
        if session and session.expired:
            self.close(session)
            return None
        return session

    def enter(self, session: HttpSession, peer: HttpPeer) -> bool:
        """Whether this client may use the session. If so it is theirs, and `leave` must follow."""
        identity = peer.owner.identity
        if session.identity not in ("", identity):
            return False
        session.peers.add(peer)
        if session.identity != identity:
            self._signed_out.discard(session)
            self._add(session, peer)
        return True

    def leave(self, session: HttpSession, peer: HttpPeer) -> None:
        session.peers.discard(peer)
        session.last_used = time.monotonic()
        self._pool_of(session).touch(session)

    def close(self, session: HttpSession) -> None:
        """End a session and cancel its requests. A write that has started is still answered."""
        del self._by_id[session.id]
        self._pool_of(session).discard(session)
        session.in_flight.close()
        for peer in session.peers:
            peer.abandon()

    def close_all(self) -> None:
        for session in list(self._by_id.values()):
            self.close(session)

    def _add(self, session: HttpSession, peer: HttpPeer) -> None:
        session.identity = peer.owner.identity
        pool = self._pool_of(session)
        while (oldest := next((s for s in pool if s.is_idle), None)) and oldest.expired:
            self.close(oldest)
        pool.put(session, peer.owner.name, session.weight)
        # Calls in flight have a limit of their own, so sparing their sessions keeps a bound.
        for evicted in pool.evict(lambda other: other is not session and not other.is_calling):
            self.close(evicted)

    def _pool_of(self, session: HttpSession) -> EvictingPool[HttpSession]:
        return self._signed_in if session.identity else self._signed_out


class SealedIds:
    """Session ids that carry a client's name and what it can show, for any replica to read.

    Such an id holds only what the client said of itself, so it grants nothing and never expires.
    """

    def __init__(self, server: Server[Any]) -> None:
        # Replicas that share no store share no secret either, and must still read each other's ids.
        self._key = server.store.secret if server.store.shared else server.contract.server.name
        self._connection = lru_cache(maxsize=1024)(self._read)

    def seal(self, initialize: Any) -> str | None:
        """The id for the params of an `initialize`, or None if they are not valid."""
        try:
            params = InitializeRequestParams.model_validate(initialize, by_name=False)
        except ValidationError:
            return None
        names = params.client_info.model_dump(include={"name", "version", "title"})
        client = {key: text[:_MAX_SEALED_NAME] for key, text in names.items() if text is not None}
        capabilities: dict[str, Any] = {}
        if (modes := params.capabilities.elicitation) is not None:
            declared = {"form": modes.form, "url": modes.url}
            capabilities["elicitation"] = {m: {} for m in declared if declared[m] is not None}
        return self._seal.seal([client, capabilities])

    def connection(self, session_id: str | None, revision: str) -> Connection:
        """The client that an id describes. With no id or an unreadable one, it is anonymous."""
        if session_id is None or len(session_id) > _MAX_SEALED_ID:
            return sessionless(revision)
        return self._connection(session_id, revision)

    def _read(self, session_id: str, revision: str) -> Connection:
        try:
            client, capabilities = self._seal.unseal(session_id)
            return sessionless(revision, client, capabilities)
        except (TypeError, ValueError, RecursionError):
            return sessionless(revision)

    @cached_property
    def _seal(self) -> Seal:
        return Seal(self._key, "session id")
