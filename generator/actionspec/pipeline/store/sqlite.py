"""The store of one machine: a SQLite file that its processes share, or the same in memory."""

import asyncio
import os
import secrets
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio

from ...contract.rates import Rate
from ...logs import log
from ...shares import is_fair
from .base import Charge, Pool, Share, Store, StoreError, StoreFull

T = TypeVar("T")

FORMAT = 1
SECONDS_TO_WAIT = 5.0
"""For another process that has locked the file."""
MAX_POOL_IN_MEMORY = 256 * 2**20

_APPLICATION_ID = int.from_bytes(b"ASpc")
# `shares` has a row for each owner in a pool, and `pools` has their sum.
_TABLES = """
CREATE TABLE entries (
    key TEXT PRIMARY KEY, expires REAL NOT NULL, pool TEXT, owner TEXT, size INTEGER,
    value TEXT NOT NULL
);
CREATE INDEX entries_by_expiry ON entries (expires);
CREATE INDEX entries_by_owner ON entries (pool, owner, expires);
CREATE TABLE shares (pool TEXT, owner TEXT, size INTEGER, PRIMARY KEY (pool, owner)) WITHOUT ROWID;
CREATE INDEX shares_by_size ON shares (pool, size);
CREATE TABLE pools (pool TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;
CREATE TRIGGER charge AFTER INSERT ON entries WHEN new.pool IS NOT NULL BEGIN
    INSERT INTO shares VALUES (new.pool, new.owner, new.size)
        ON CONFLICT (pool, owner) DO UPDATE SET size = size + new.size;
    INSERT INTO pools VALUES (new.pool, new.size)
        ON CONFLICT (pool) DO UPDATE SET size = size + new.size;
END;
CREATE TRIGGER refund AFTER DELETE ON entries WHEN old.pool IS NOT NULL BEGIN
    UPDATE shares SET size = size - old.size WHERE pool = old.pool AND owner = old.owner;
    DELETE FROM shares WHERE pool = old.pool AND owner = old.owner AND size = 0;
    UPDATE pools SET size = size - old.size WHERE pool = old.pool;
END;
CREATE TABLE hits (key TEXT, number INTEGER, expires REAL, PRIMARY KEY (key, number)) WITHOUT ROWID;
CREATE INDEX hits_by_expiry ON hits (expires);
"""
_OLDEST_OF_THE_LARGEST = """
SELECT key FROM entries WHERE pool = :pool
AND owner = (SELECT owner FROM shares WHERE pool = :pool ORDER BY size DESC LIMIT 1)
ORDER BY expires LIMIT 1
"""


class SqliteStore(Store):
    """A store in the file at `path`, or else in memory. Raises ValueError if that is unusable.

    A file is used from one thread of its own, since a lock or a disk can keep it waiting.
    """

    def __init__(self, path: Path | None, secret: str | None = None) -> None:
        super().__init__()
        self._path, self.in_memory = path, path is None
        self._db: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store") if path else None
        if path is None:
            self.secret, self.largest_pool = secrets.token_hex(32), MAX_POOL_IN_MEMORY
            return
        try:
            # The lock on the database also makes processes take turns at its secret.
            with self._transaction(time.monotonic() + SECONDS_TO_WAIT):
                self.secret = secret or _secret_in(path.with_name(f"{path.name}.secret"))
        except StoreError as error:
            advice = "--store takes another file, `memory` or a Redis"
            raise ValueError(f"{error}; {advice}") from None

    async def close(self) -> None:
        if self._thread is not None:
            await self._in_thread(self._disconnect)

    async def get(self, key: str) -> str | None:
        return await self._run(partial(_get, key), writes=False)

    async def entries(self, pool: Pool) -> dict[str, str]:
        query = "SELECT key, value FROM entries WHERE pool = ? AND expires > ? ORDER BY expires"
        return await self._run(
            lambda db, now: dict(db.execute(query, (pool.name, now))), writes=False
        )

    async def hit(self, key: str, rate: Rate, *, count: bool = True) -> float | None:
        return await self._run(partial(_hit, key, rate, count), writes=count)

    async def issue(self, ticket: str, seconds: int, share: Share | None = None) -> None:
        await self.put(ticket, "issued", seconds, share)

    async def spend(self, ticket: str) -> bool:
        return await self.swap(ticket, "issued", None, durable=True) is not None

    async def _set(
        self,
        key: str,
        compare: bool,
        old: str | None,
        new: str | None,
        seconds: float,
        charge: Charge | None,
        durable: bool,
    ) -> str | None:
        def write(db: sqlite3.Connection, now: float) -> str | None:
            held = _get(key, db, now) if compare else None
            if held == old:
                db.execute("DELETE FROM entries WHERE key = ?", (key,))
                if new is not None:
                    _insert(db, key, new, now + seconds, charge)
            return held

        return await self._run(write, durable=durable)

    async def _run(
        self,
        work: Callable[[sqlite3.Connection, float], T],
        *,
        writes: bool = True,
        durable: bool = False,
    ) -> T:
        # Counted from here, so that calls which queue behind a locked file do not each wait anew.
        deadline = time.monotonic() + SECONDS_TO_WAIT

        def transact() -> T:
            with self._transaction(deadline, writes=writes, durable=durable) as db:
                return work(db, time.time())

        return transact() if self._thread is None else await self._in_thread(transact)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        with anyio.CancelScope(shield=True):
            result = await asyncio.get_running_loop().run_in_executor(self._thread, work)
        return result

    @contextmanager
    def _transaction(
        self, deadline: float, *, writes: bool = True, durable: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """Any commit survives the process. A durable one survives a loss of power too."""
        try:
            db = self._db or self._connect(deadline)
            if self._path is not None and writes:
                db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with db:
                if writes:
                    _when_unlocked(db, "BEGIN IMMEDIATE", deadline)
                    for table in ("entries", "hits"):
                        db.execute(f"DELETE FROM {table} WHERE expires <= ?", (time.time(),))
                yield db
        except (sqlite3.Error, OSError) as error:
            place = self._path or "in memory"
            raise StoreError(f"the store {place} cannot be used: {error}") from None

    def _connect(self, deadline: float) -> sqlite3.Connection:
        if self._path is not None and not self._path.exists():
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # SQLite gives its other files the mode of this one.
            self._path.touch(0o600)
            log.info("created the store %s, which knows no earlier call", self._path)
        db = sqlite3.connect(
            self._path or ":memory:", timeout=0.1, isolation_level=None, check_same_thread=False
        )
        self._disconnect_once = weakref.finalize(self, db.close)
        with db:
            _when_unlocked(db, "BEGIN IMMEDIATE", deadline)
            _check_format(db)
        _when_unlocked(db, "PRAGMA journal_mode = WAL", deadline)
        # A large result would otherwise leave a log of its size behind.
        db.execute(f"PRAGMA journal_size_limit = {16 * 2**20}")
        self._db = db
        return db

    def _disconnect(self) -> None:
        self._db = None
        self._disconnect_once()


def _when_unlocked(db: sqlite3.Connection, statement: str, deadline: float) -> None:
    """SQLite's own wait does not cover a change of journal mode, and has no deadline."""
    while True:
        try:
            db.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.002)


def _check_format(db: sqlite3.Connection) -> None:
    """Make the tables of an empty database, and refuse one that is not a store of this format."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        # `executescript` would commit first, and let another process in.
        for statement in _TABLES.split("\nCREATE ")[1:]:
            db.execute(f"CREATE {statement}")
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT}")
    if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise sqlite3.DatabaseError("it is the database of another program")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
        raise sqlite3.DatabaseError(f"it has format {found}, which needs a later actionspec")


def _secret_in(path: Path) -> str:
    if not (secret := path.read_text("utf-8").strip() if path.exists() else ""):
        with open(path, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            print(secret := secrets.token_hex(32), file=file, flush=True)
            os.fsync(file.fileno())
    return secret


def _get(key: str, db: sqlite3.Connection, now: float) -> str | None:
    query = "SELECT value FROM entries WHERE key = ? AND expires > ?"
    row = db.execute(query, (key, now)).fetchone()
    return None if row is None else str(row[0])


def _insert(
    db: sqlite3.Connection, key: str, value: str, expires: float, charge: Charge | None
) -> None:
    if charge is not None and not charge.evicts:
        query = "SELECT total(size) FROM shares WHERE pool = ? AND owner = ?"
        held = db.execute(query, charge[:2]).fetchone()[0]
        if held + charge.size > charge.per_owner or not is_fair(
            held, charge.size, _free(db, charge)
        ):
            raise StoreFull
    counted = (charge.pool, charge.owner, charge.size) if charge else (None, None, None)
    db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", (key, expires, *counted, value))
    while charge is not None and charge.evicts and _free(db, charge) < 0:
        db.execute(
            f"DELETE FROM entries WHERE key = ({_OLDEST_OF_THE_LARGEST})", {"pool": charge.pool}
        )


def _free(db: sqlite3.Connection, charge: Charge) -> int:
    used = db.execute("SELECT total(size) FROM pools WHERE pool = ?", (charge.pool,)).fetchone()[0]
    return charge.pool_size - int(used)


def _hit(key: str, rate: Rate, count: bool, db: sqlite3.Connection, now: float) -> float | None:
    """Calls are numbered, so that the one which must expire to make room is found at once."""
    last = db.execute("SELECT max(number) FROM hits WHERE key = ?", (key,)).fetchone()[0] or 0
    query = "SELECT expires FROM hits WHERE key = ? AND number = ? AND expires > ?"
    if row := db.execute(query, (key, last + 1 - rate.calls, now)).fetchone():
        return float(row[0] - now)
    if count:
        db.execute("INSERT INTO hits VALUES (?, ?, ?)", (key, last + 1, now + rate.seconds))
    return None
