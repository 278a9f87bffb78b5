"""For testing a generated server the way that hosts will use it."""

from ..mcp.protocol import REVISIONS
from .harness import Harness
from .reply import Reply
from .session import Session
from .smoke import check_read_only
from .spawned import Spawned

__all__ = ["REVISIONS", "Harness", "Reply", "Session", "Spawned", "check_read_only"]
