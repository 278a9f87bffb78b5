"""`set`, and what a transaction on PostgreSQL may leave behind for the next."""

import pytest
from actionspec import Caller
from actionspec.testing import Harness

from support.databases import ADA, ADA_AT_BETA, NO_EFFECT, Database, error, value

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def find(source):
    return {
        "find": {
            "success": "list<integer>",
            "sql": {"query": f"SELECT id FROM {source} ORDER BY id"},
        }
    }


@pytest.fixture(params=["row-security", "row-security through pgbouncer"])
def guarded(request, project, postgres):
    return Database(request.param, project, postgres)


async def test_a_statement_with_no_filter_reaches_only_the_tenants_rows(guarded):
    plant = {"sql": {"query": "INSERT INTO orders VALUES (7, 'beta', 'x', 1, NULL)"}}
    async with guarded.serve(find("orders") | {"plant": plant}) as host:
        assert await value(host, "find") == [1, 2, 3, 4, 5]
        assert (await error(host, "plant"))["message"].endswith(NO_EFFECT)
        host.caller = ADA_AT_BETA
        assert await value(host, "find") == [6]
        host.caller = Caller("eve", claims={"org": "x'; SET app.org = 'acme"})
        assert await value(host, "find") == []


async def test_a_role_that_bypasses_it_stops_the_start_or_else_every_call(guarded):
    guarded.url = guarded.postgres.url("postgres")
    guarded.build(find("orders"))
    with pytest.raises(ValueError, match="bypasses row-level security"):
        async with guarded.server().running():
            pass
    guarded.postgres.stop()
    async with Harness(guarded.server(), caller=ADA) as host:
        guarded.postgres.start()
        assert (await error(host, "find"))["_tag"] == "UpstreamFailed"


@pytest.mark.parametrize(
    ("setup", "source", "says"),
    [
        ("CREATE VIEW v AS SELECT * FROM orders", "v", "the view v bypasses"),
        ("CREATE MATERIALIZED VIEW v AS SELECT * FROM orders", "v", "the view v bypasses"),
        ("ALTER TABLE orders OWNER TO app", "orders", "owns the table orders"),
        ("CREATE VIEW v WITH (security_invoker) AS SELECT * FROM orders", "v", None),
        ("ALTER TABLE orders OWNER TO app, FORCE ROW LEVEL SECURITY", "orders", None),
    ],
)
async def test_an_owner_or_a_view_that_bypasses_it_is_named(guarded, setup, source, says):
    guarded.script(setup)
    problems = await guarded.problems(find(source))
    assert [says in problem for problem in problems] == ([True] if says else [])


@pytest.mark.parametrize("read_only", [True, False])
async def test_no_setting_or_lock_outlives_a_call(guarded, read_only):
    query = "SELECT set_config('app.left', 'behind', false), pg_advisory_lock(1)"
    left = "SELECT coalesce(current_setting('app.left', true), '') AS text"
    actions = {
        "litter": {"readOnly": read_only, "sql": {"query": query}},
        "get": {"success": {"text": "string"}, "sql": {"query": left}},
    }
    async with guarded.serve(actions) as host:
        assert (await host.call("litter", {})).ok
        assert guarded.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "0"
        for _ in range(30):
            assert await value(host, "get") == {"text": ""}


async def test_a_large_object_made_by_a_read_is_rolled_back(pg):
    get = {"success": "integer", "sql": {"query": "SELECT lo_create(0)::bigint"}}
    # From version 16, PostgreSQL itself refuses this in a read-only transaction.
    outcome = value if int(pg.value("SHOW server_version_num")) < 160000 else error
    async with pg.serve({"get": get}) as host:
        assert await outcome(host, "get")
    assert pg.value("SELECT count(*) FROM pg_largeobject_metadata") == "0"
