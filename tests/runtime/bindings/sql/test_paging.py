"""Keyset pagination."""

import json
import random
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from actionspec.bindings.sql.paging import Pager
from actionspec.contract.databases import Page
from actionspec.contract.queries import Query
from actionspec.testing import Harness

from support.databases import ADA, ADA_AT_BETA, BOB, error, value

pytestmark = pytest.mark.anyio

ORDERS = "SELECT id, cents, note FROM orders WHERE org = {caller.tenant} AND cents >= {least};"


def paged(by, query=ORDERS, size=2):
    input = {"least": {"type": "integer", "default": 0}} if "{least}" in query else {}
    return {
        "input": input | ({} if type(size) is int else {"limit": "integer"}),
        "success": {
            "rows": {"type": "list", "items": {"fields": {"id": "integer"}}},
            "next?": "string",
        },
        "sql": {
            "query": query,
            "page": {"by": by, "size": size},
            "result": {"rows": "{rows}", "next": "{next}"},
        },
    }


async def pages(host, action, **arguments):
    """The ids of each page, and last the error if one ends them."""
    found = []
    while (reply := await host.call(action, arguments)).ok:
        found.append([row["id"] for row in reply.value["rows"]])
        if "next" not in reply.value:
            return found
        arguments["cursor"] = reply.value["next"]
    return [*found, reply.error["message"]]


async def test_pages_follow_one_another_and_the_last_has_no_cursor(db):
    async with db.serve({"find": paged(["cents DESC", "id"], size="{limit}")}) as host:
        assert await pages(host, "find", limit=2) == [[2, 3], [5, 4], [1]]
        assert await pages(host, "find", limit=2, least=200, cursor="") == [[2, 3], [5, 4]]
        assert await pages(host, "find", limit=2, least=999) == [[]]
        for limit in (0, -1, 1001):
            assert (await error(host, "find", limit=limit))["issues"][0]["path"] == ["limit"]


async def test_any_mix_of_directions_gives_each_row_once_and_in_order(db):
    rng = random.Random(23)
    rows = [(id, rng.randrange(3), rng.choice("abc")) for id in rng.sample(range(99), 40)]
    db.script(
        f'CREATE TABLE t (id integer, "a b" integer, c text); INSERT INTO t VALUES {str(rows)[1:-1]}'
    )
    signs = [(a, c, id) for a in (1, -1) for c in (1, -1) for id in (1, -1)]
    actions = {
        f"find{n}": paged(
            [key + " desc" * (s < 0) for key, s in zip(["a b", "c", "id"], sign, strict=True)],
            "SELECT * FROM t",
            7,
        )
        for n, sign in enumerate(signs)
    }
    async with db.serve(actions) as host:
        for n, (a, c, id) in enumerate(signs):
            ordered = sorted(rows, key=lambda row: (a * row[1], c * ord(row[2]), id * row[0]))
            found = [id for page in await pages(host, f"find{n}") for id in page]
            assert found == [row[0] for row in ordered]


@pytest.mark.parametrize(
    "by", [["a", "id"], ["a desc", "id"], ["b", "a", "id"], ["b", "a desc", "id"]]
)
async def test_a_null_in_a_key_fails_wherever_the_database_sorts_it(db, by):
    rows = ", ".join(f"({id}, {id}, {id // 6})" for id in range(12))
    db.script(
        f"CREATE TABLE t (id integer, a integer, b integer); INSERT INTO t VALUES {rows}, (99, NULL, 0)"
    )
    async with db.serve({"find": paged(by, "SELECT * FROM t")}) as host:
        assert "the column `a`, which holds a NULL" in (await pages(host, "find"))[-1]


async def test_a_tie_across_the_end_of_a_page_fails_even_if_only_the_collation_makes_it(db):
    blind = "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
    db.script(blind * (not db.is_sqlite) + "CREATE TABLE t (id integer, name text COLLATE nocase);")
    db.script("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'D')")
    actions = {"find": paged(["cents desc"]), "find_names": paged(["name"], "SELECT * FROM t")}
    async with db.serve(actions) as host:
        assert "`cents`, which two rows have in common" in (await pages(host, "find"))[0]
        first, failure = await pages(host, "find_names")
        assert first == [1, 2]
        assert "two rows have in common" in failure


async def test_a_cursor_serves_only_its_action_arguments_caller_and_tenant(db):
    async with db.serve({"find": paged(["id"]), "find_too": paged(["id"])}) as host:
        cursor = (await value(host, "find"))["next"]

        async def refused(action="find", **arguments):
            issues = (await error(host, action, **{"cursor": cursor} | arguments))["issues"]
            return [issue["path"] for issue in issues] == [["cursor"]]

        assert await refused("find_too")
        assert await refused(least=1)
        assert await refused(cursor=cursor[:-8] + "A" * 8)
        assert await refused(cursor="é")
        for host.caller in (BOB, ADA_AT_BETA):
            assert await refused()
        host.caller = ADA
        assert await pages(host, "find", cursor=cursor, least=0) == [[3, 4], [5]]


async def test_a_cursor_outlives_a_restart(lite, tmp_path):
    lite.build({"find": paged(["id"])})
    store = str(tmp_path / "store.sqlite")
    async with Harness(lite.server(store=store), caller=ADA) as host:
        cursor = (await value(host, "find"))["next"]
    async with Harness(lite.server(store=store), caller=ADA) as host:
        assert await pages(host, "find", cursor=cursor) == [[3, 4], [5]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "key",
    [
        "timestamptz '2025-01-01 00:00+02' + id * interval '1 microsecond'",
        "timestamp '2025-01-01' + id * interval '1 microsecond'",
        "date '9999-12-25' + id",
        "1 + id * 1e-30",
        "(id / 10.0)::real",
        "(id / 3.0)::float8",
        "lpad(id::text, 32, '0')::uuid",
        "int4send(id)",
    ],
)
async def test_a_cursor_keeps_a_key_of_any_type_exactly(pg, key):
    query = f"SELECT id, {key} AS k FROM orders"
    async with pg.serve({"find": paged(["k"], query)}) as host:
        assert await pages(host, "find") == [[1, 2], [3, 4], [5, 6]]


MILLION = """
CREATE TABLE big (id integer PRIMARY KEY, day integer NOT NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO big SELECT i, i / 10 FROM n;
CREATE INDEX by_day ON big (day DESC, id);
ANALYZE;
"""


@pytest.mark.slow
@pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
async def test_a_million_rows_page_in_flat_memory_and_a_late_page_is_no_more_work(db):
    db.script(MILLION)
    by, query = ("day desc", "id"), "SELECT id, day FROM big"
    async with db.serve({"find": paged(by, query, 1000)}) as host:
        seen, arguments, sizes = 0, {}, []
        while seen < 10**6:
            if seen == 950_000:
                tracemalloc.start()
            page = await value(host, "find", **arguments)
            seen, arguments = seen + len(page["rows"]), {"cursor": page.get("next")}
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert "next" not in page
    assert sizes[-1] - sizes[-40] < 2**20
    # Work is counted in the database's own units, since a clock would depend on the machine.
    pager = Pager(Query(query, db.declared["engine"]), Page(by=by, size=100))
    assert work(db, pager.later, 101, 20, 200) < 3 * work(db, pager.first, 101) < 100_000


def work(db, sql, *arguments):
    """SQLite's steps, or the blocks that PostgreSQL reads."""
    if db.is_sqlite:
        steps = []
        with closing(sqlite3.connect(db.url)) as connection:
            connection.set_progress_handler(lambda: steps.append(1), 1)
            connection.execute(sql, arguments).fetchall()
        return len(steps)
    explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) EXECUTE page({str(list(arguments))[1:-1]})"
    [report] = json.loads(db.value(f"PREPARE page AS {sql}; {explain}"))
    return report["Plan"]["Shared Hit Blocks"] + report["Plan"]["Shared Read Blocks"]
