"""What handlers share, and the tracker's own rules."""

import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from .database import connect


@dataclass
class Services:
    db: sqlite3.Connection


@asynccontextmanager
async def lifespan() -> AsyncIterator[Services]:
    with closing(connect(os.environ.get("TRACKER_DB", "tracker.db"))) as db:
        yield Services(db)


authorize = None
verify_token = None
features = None
