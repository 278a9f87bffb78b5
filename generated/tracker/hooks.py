"""What handlers share, and the tracker's own rules."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from .database import connect
from .models import Settings


@dataclass
class Services:
    db: sqlite3.Connection


@asynccontextmanager
async def lifespan(settings: Settings) -> AsyncIterator[Services]:
    with closing(connect(settings.db)) as db:
        yield Services(db)


authorize = None
verify_token = None
features = None
