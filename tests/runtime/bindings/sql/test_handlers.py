"""`ctx.database`."""

import pytest
from actionspec.errors import MAY_HAVE_TAKEN_EFFECT

from support.databases import BUMP, CENTS, ENDLESS, error, value

pytestmark = pytest.mark.anyio

HANDLER = """
from inspect import isawaitable

async def act(input, ctx):
    for sql in input.statements:
        if isawaitable(done := (await ctx.database("shop")).execute(sql)):
            await done
    return 1 // input.result
"""
ACT = {
    "input": {
        "statements": "list<string>",
        "result": {"type": "integer", "default": 1},
        "key?": "string",
    },
    "success": "Count",
}


def serve(db, handler=HANDLER, **keys):
    return db.serve(
        {"act": ACT | keys},
        handlers={"act": handler},
        types={"Count": {"type": "integer", "minimum": 0}},
    )


async def test_its_work_commits_only_with_a_result_that_fits(db):
    async with serve(db) as host:
        for result in (0, -1):
            failure = await error(host, "act", statements=[BUMP], result=result)
            assert failure["_tag"] == "InternalError"
        assert db.value(CENTS) == "100"
        assert await value(host, "act", statements=[BUMP, BUMP]) == 1
    assert db.value(CENTS) == "102"


async def test_its_failure_shows_no_details_and_frees_no_key(db):
    statements = [BUMP, "UPDATE orders SET ref = 'b' WHERE id = 1"]
    keyed = {"input": ACT["input"] | {"id": "string"}, "idempotencyKey": "id"}
    async with serve(db, **keyed) as host:
        failure = await error(host, "act", statements=statements, id="k")
        message = f"A row with one of these values exists already. {MAY_HAVE_TAKEN_EFFECT}"
        assert failure == {"_tag": "Refusal", "message": message}
        db.script("DELETE FROM orders WHERE id = 2")
        assert not (await host.call("act", {"statements": statements, "id": "k"})).ok
    assert db.value(CENTS) == "100"


async def test_a_read_only_handler_cannot_write(db):
    async with serve(db, readOnly=True) as host:
        assert await value(host, "act", statements=[CENTS]) == 1
        lift = "PRAGMA query_only = 0" if db.is_sqlite else "SET TRANSACTION READ WRITE"
        for statements in ([BUMP], [lift, BUMP], ["COMMIT", BUMP], ["ROLLBACK", BUMP]):
            assert (await error(host, "act", statements=statements))["_tag"] == "UpstreamFailed"
    assert db.value(CENTS) == "100"


async def test_it_cannot_end_the_transaction_but_may_use_savepoints(db):
    async with serve(db) as host:
        for sql in ("commit", "/* done */ END", "ROLLBACK", "SELECT 1; COMMIT"):
            assert (await error(host, "act", statements=[BUMP, sql]))["_tag"] == "UpstreamFailed"
        assert db.value(CENTS) == "100"
        undone = ["SAVEPOINT a", BUMP, "ROLLBACK TO a", "SELECT '; COMMIT'"]
        assert await value(host, "act", statements=[BUMP, *undone]) == 1
    assert db.value(CENTS) == "101"


@pytest.mark.slow
async def test_no_method_of_asyncpg_commits_and_misuse_is_no_outage(pg):
    handler = f"""
    async def act(input, ctx):
        connection = await ctx.database("shop")
        await connection.execute("{BUMP}")
        await getattr(connection, input.key)(*input.statements)
        return 1
    """
    calls = [(name, ["COMMIT"]) for name in ("fetch", "fetchrow", "fetchval", "prepare", "cursor")]
    calls += [("executemany", ["COMMIT", ""]), ("reset", []), ("fetch", ["SELECT $1::text"])]
    async with serve(pg, handler) as host:
        for method, arguments in calls:
            failure = await error(host, "act", key=method, statements=arguments)
            assert "could not run the statement" in failure["message"], method
    assert pg.value(CENTS) == "100"


async def test_nothing_commits_after_sqlite_has_rolled_the_transaction_back(lite):
    handler = f"""
    import contextlib, sqlite3

    def act(input, ctx):
        with contextlib.suppress(sqlite3.IntegrityError):
            ctx.database("shop").execute("UPDATE OR ROLLBACK orders SET cents = -1")
        return ctx.database("shop").execute("{BUMP}").rowcount
    """
    async with serve(lite, handler) as host:
        assert (await error(host, "act", statements=[]))["_tag"] == "UpstreamFailed"
    assert lite.value(CENTS) == "100"


async def test_sqlite_lets_a_read_only_handler_change_nothing_in_any_file(lite):
    copy = lite.project.root / "copy.sqlite"
    attempts = ["DROP TABLE lines", "CREATE TEMP TABLE t (a)", "ANALYZE", "PRAGMA user_version = 1"]
    attempts += ["PRAGMA main.query_only(0)", f"VACUUM INTO '{copy}'", f"ATTACH '{copy}' AS c"]
    async with serve(lite, readOnly=True) as host:
        for sql in attempts:
            assert (await error(host, "act", statements=[sql]))["_tag"] == "UpstreamFailed", sql
    assert not copy.exists()


@pytest.mark.slow
async def test_a_plain_def_gets_sqlites_connection_and_its_timeout(lite):
    handler = """
    def act(input, ctx):
        return [ctx.database("shop").execute(sql).rowcount for sql in input.statements][-1]
    """
    async with serve(lite, handler, timeout=1) as host:
        assert (await error(host, "act", statements=[BUMP, ENDLESS]))["_tag"] == "Timeout"
        lite.script(BUMP)
    assert lite.value(CENTS) == "101"


async def test_a_plain_def_commits(lite):
    handler = "def act(input, ctx):\n    return ctx.database('shop').execute(input.statements[0]).rowcount"
    async with serve(lite, handler) as host:
        assert await value(host, "act", statements=[BUMP]) == 1
    assert lite.value(CENTS) == "101"


@pytest.mark.slow
@pytest.mark.parametrize("db", ["row-security"], indirect=True)
async def test_postgres_gives_it_the_tenant_and_savepoints_and_commits_no_failed_work(db):
    handler = f"""
    from contextlib import nullcontext, suppress

    async def act(input, ctx):
        connection = await ctx.database("shop")
        await connection.execute("{BUMP}")
        with suppress(Exception):
            async with connection.transaction() if input.result else nullcontext():
                await connection.execute("SELECT 1 / 0")
        return await connection.fetchval("SELECT count(*) FROM orders") if input.result else 0
    """
    async with serve(db, handler) as host:
        assert (await error(host, "act", statements=[], result=0))["_tag"] == "UpstreamFailed"
        assert await value(host, "act", statements=[]) == 5
    assert db.value(CENTS) == "101"
