"""The tracker's tables, and the reads that several handlers share."""

import json
import sqlite3
from datetime import UTC, datetime

from .errors import IssueNotFound
from .models import Issue

_TABLES = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS issue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    priority TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'open',
    resolution TEXT,
    assignee TEXT,
    labels TEXT NOT NULL,
    created TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS comment (
    issue INTEGER NOT NULL REFERENCES issue ON DELETE CASCADE,
    author TEXT NOT NULL,
    text TEXT NOT NULL,
    created TEXT NOT NULL
);
"""


def connect(path: str) -> sqlite3.Connection:
    """Each statement commits by itself."""
    db = sqlite3.connect(path, isolation_level=None)
    db.row_factory = sqlite3.Row
    db.executescript(_TABLES)
    return db


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def to_issue(row: sqlite3.Row) -> Issue:
    return Issue.model_validate({**row, "labels": json.loads(row["labels"])})


def read_issue(db: sqlite3.Connection, id: int) -> Issue:
    row = db.execute("SELECT * FROM issue WHERE id = ?", [id]).fetchone()
    if row is None:
        raise IssueNotFound(id=id)
    return to_issue(row)
