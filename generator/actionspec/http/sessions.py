"""Whose session is whose, on the revisions that have sessions.

The SDK ties a session to its first credential, which would keep a client that connected signed
out from signing in. Here the first caller to use a session takes it for good.
"""

from collections import OrderedDict

from ..context import Caller

# The SDK ends idle sessions without a word, so old entries have to be pushed out. It holds at
# most 10,000, and a session that is forgotten here is refused, never opened to others.
_MOST = 100_000


class Sessions:
    def __init__(self) -> None:
        self._owners: OrderedDict[str, str | None] = OrderedDict()

    def open(self, session: str, caller: Caller | None) -> None:
        self._owners[session] = caller.id if caller else None
        if len(self._owners) > _MOST:
            self._owners.popitem(last=False)

    def is_taken(self, session: str) -> bool:
        return self._owners.get(session) is not None

    def use(self, session: str, caller: Caller | None) -> bool:
        """Whether this caller may use it. If so, it is theirs."""
        who = caller.id if caller else None
        if session not in self._owners or self._owners[session] not in (None, who):
            return False
        self._owners[session] = who
        self._owners.move_to_end(session)
        return True
