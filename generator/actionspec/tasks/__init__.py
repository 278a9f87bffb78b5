"""Calls that run in the background, on pydocket's queue.

`queue` makes tasks and answers requests about them, `job` runs one, and `records` stores them.
"""

from .queue import TaskQueue, queue_of
from .records import LIFETIME_SECONDS, Record

__all__ = ["LIFETIME_SECONDS", "Record", "TaskQueue", "queue_of"]
