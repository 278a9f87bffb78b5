"""What `check`, and so a start, finds in statements before anyone calls them."""

import pytest
from actionspec.testing import Harness

from support.databases import ADA, error

pytestmark = pytest.mark.anyio

ID = {"id": "integer"}
PAGED = {"result": {"rows": "{rows}", "next": "{next}"}, "page": {"by": ["idd"], "size": 5}}


def get(query, success=ID, input=None, **sql):
    return {"input": input or {}, "success": success, "sql": {"query": query, **sql}}


async def assert_each_is_named(db, cases, **sections):
    actions = {f"get{n}": action for n, (action, _) in enumerate(cases)}
    sound = {"get_sound": get("SELECT id, ref FROM orders", ID | {"note?": "string"})}
    problems = await db.problems(actions | sound, **sections)
    for n, (_, says) in enumerate(cases):
        assert any(p.startswith(f"get{n}: ") and says in p for p in problems), (says, problems)
    assert not any(problem.startswith("get_sound") for problem in problems)


async def test_every_faulty_statement_is_named_and_none_is_run(db):
    text, write = {"q": "string"}, {"readOnly": False}
    cases = [
        (get("SELECT id, centz FROM orders"), "centz"),
        (get('SELECT id, "centz" FROM orders'), "centz"),
        (get("SELECT id FROM orderz"), "orderz"),
        (get("SELECT cents FROM orders"), "no column fills the field `id`"),
        (
            get("SELECT id, note AS notes FROM orders", ID | {"note?": "string"}),
            "did you mean `notes`?",
        ),
        (get("SELECT id, cents AS id FROM orders"), "two columns are named `id`"),
        (get("SELECT id, cents FROM orders", "list<integer>"), "room for one"),
        (get("SELECT id FROM orders WHERE ref LIKE '%{q}%'", input=text), "`{q}` is inside quotes"),
        (get("SELECT id FROM orders WHERE ref = {q} OR note = '{q}'", input=text), "inside quotes"),
        (get("SELECT id FROM orders -- WHERE org = {caller.tenant}"), "or a comment"),
        (get("SELECT id FROM orders ORDER BY {q} DESC", input=text), "sorts by a constant"),
        (
            get("SELECT id FROM orders WHERE id IN ({ids})", input={"ids": "list<integer>"}),
            "is a list",
        ),
        (
            get(f"SELECT id FROM orders WHERE id = {'?' if db.is_sqlite else '$'}1"),
            "bound to nothing",
        ),
        (get("SELECT id FROM orders; DELETE FROM orders"), "statement"),
        (
            get(["/* out */ COMMIT", "SELECT id FROM orders"]),
            "in statement 1, `COMMIT` has no place",
        ),
        (get("DELETE FROM orders RETURNING id"), "the action is `readOnly`"),
        (get(["DROP TABLE lines", "SELECT 1 AS id"]), "the action is `readOnly`"),
        (get("DELETE FROM orders") | write, "add RETURNING"),
        (get("DELETE FROM orders RETURNING cents") | write, "no column fills the field `id`"),
        (
            get("SELECT id FROM orders", {"rows": "list<object>", "next?": "string"}, **PAGED),
            "`idd`",
        ),
        (
            get("SELECT 1 AS id", errors={"not_negativ": "No"}) | {"errors": ["No"]},
            "mean `not_negative`",
        ),
    ]
    await assert_each_is_named(db, cases, errors={"No": {"message": "No."}})
    assert db.value("SELECT count(*) FROM orders") == "6"


@pytest.mark.slow
async def test_postgres_also_shows_types_privileges_and_writes_inside_a_select(pg):
    pg.script("REVOKE ALL ON lines FROM app")
    cases = [
        (get("SELECT ref AS id FROM orders"), "the column `id`, of type text, cannot fill"),
        (get("SELECT id FROM orders", {"id": "string"}), "of type integer"),
        (get("SELECT 0.1::float8 AS id", {"id": "decimal"}), "of type double precision"),
        (get("SELECT ARRAY['a'] AS id", {"id": "list<integer>"}), "of type text[]"),
        (get("SELECT localtimestamp AS id", {"id": "datetime"}), "AT TIME ZONE"),
        (get("SELECT interval '1 mon 2 days' AS id", {"id": "any"}), "of type interval"),
        (
            get("SELECT id FROM orders WHERE id = {q}", input={"q": "string"}),
            "`{q}` cannot be sent",
        ),
        (
            get("SELECT id FROM orders WHERE ref = $$ {q} $$", input={"q": "string"}),
            "inside quotes",
        ),
        (get("WITH d AS (DELETE FROM orders RETURNING id) SELECT id FROM d"), "`readOnly`"),
        (get("SELECT id FROM orders FOR UPDATE"), "`readOnly`"),
        (get("SELECT order_id AS id FROM lines"), "permission denied for table lines"),
    ]
    await assert_each_is_named(pg, cases)


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    ["wipe()", "nextval('numbers')", "set_config('transaction_read_only', 'off', true) IS NULL"],
)
async def test_a_write_that_check_cannot_see_fails_and_changes_nothing(pg, call):
    pg.script("""
        CREATE SEQUENCE numbers;
        CREATE FUNCTION wipe() RETURNS integer LANGUAGE plpgsql AS 'BEGIN DELETE FROM orders; RETURN 1; END';
    """)
    async with pg.serve({"get": get([f"SELECT {call}", "SELECT wipe() AS id"])}) as host:
        assert (await error(host, "get"))["_tag"] == "UpstreamFailed"
    assert pg.value("SELECT count(*) || ',' || nextval('numbers') FROM orders") == "6,1"


async def test_sqlite_takes_no_virtual_table_for_a_write(lite):
    lite.script(
        "CREATE VIRTUAL TABLE words USING fts5(text); CREATE VIRTUAL TABLE boxes USING rtree(id, a, b)"
    )
    queries = ["json_each('[1]')", "words('x')", "boxes", "pragma_table_info('orders')"]
    actions = {
        f"find{n}": get(f"SELECT 1 FROM {q}", "list<integer>") for n, q in enumerate(queries)
    }
    async with lite.serve(actions) as host:
        for name in actions:
            assert (await host.call(name, {})).ok


async def test_a_faulty_statement_stops_the_start(db):
    db.build({"get": get("SELECT centz AS id FROM orders")})
    with pytest.raises(ValueError, match=r"get: .*centz"):
        async with db.server().running():
            pass


async def test_a_missing_file_stops_the_start_and_is_not_created(lite):
    lite.build({"get": get("SELECT 1 AS id")})
    lite.url += ".typo"
    assert "there is no file" in (await lite.server().check())[0]
    assert not list(lite.project.root.glob("*.typo"))


async def test_the_lifespan_may_create_the_tables(lite):
    hooks = """
    import sqlite3 as _sqlite3, contextlib as _contextlib

    @_contextlib.asynccontextmanager
    async def lifespan(settings):
        with _contextlib.closing(_sqlite3.connect(settings.url)) as connection:
            connection.execute("CREATE TABLE later (id integer)")
        yield Services()
    """
    lite.build({"find": get("SELECT id FROM later", "list<integer>")}, hooks=hooks)
    async with Harness(lite.server(), caller=ADA) as host:
        assert (await host.call("find", {})).value == []


async def assert_only_these_are_named(db, kind, says, named, sound):
    queries = [*named, *sound]
    actions = {f"a{n}": {"input": {"v?": kind}, "sql": {"query": q}} for n, q in enumerate(queries)}
    problems = await db.problems(actions)
    assert all(says in problem for problem in problems), problems
    assert {queries[int(problem[1:].partition(":")[0])] for problem in problems} == set(named)


async def test_sqlite_orders_no_amount_as_text(lite):
    named = ["note > {v}", "{v} BETWEEN ref AND note", "cents * 1 > ({v})", "id + cents <= {v}"]
    named += ["(SELECT sum(cents) FROM orders) >= coalesce({v}, 0)"]
    named += ["id IN (SELECT 1 FROM (SELECT sum(cents) AS cents FROM orders) WHERE cents > {v})"]
    sound = ["cents > {v}", "NOT orders.cents >= coalesce({v}, 0)", "CAST(note AS REAL) < {v}"]
    sound += ["note <> {v} OR note = {v}", "cents + 1 > {v} * 100", "(cents, note) > ({v}, 'a')"]
    named, sound = ([f"SELECT 1 FROM orders WHERE {t}" for t in each] for each in (named, sound))
    sound += ["SELECT sum(cents) AS cents FROM orders WHERE cents > {v}"]
    sound += ["SELECT 1 FROM (SELECT o.cents AS cents FROM orders o) WHERE cents > {v}"]
    await assert_only_these_are_named(lite, "decimal", "compare `{v}` as text", named, sound)


async def test_sqlite_mixes_no_two_forms_of_a_time(lite):
    lite.script("""
        CREATE TABLE t (ours text, spaced datetime, seconds integer, unused text);
        CREATE TABLE fresh (made text DEFAULT CURRENT_TIMESTAMP);
        CREATE VIEW shown AS SELECT spaced FROM t;
        INSERT INTO t VALUES ('2025-01-31T09:30:00Z', '2025-01-31 09:30:00', 1738315800, NULL);
    """)
    named = [
        "SELECT 1 FROM t WHERE spaced >= coalesce({v}, '1970-01-01')",
        "SELECT 1 FROM t WHERE (t.spaced, 1) >= ({v}, 0)",
        "SELECT 1 FROM shown WHERE {v} = spaced",
        "SELECT 1 FROM t WHERE seconds BETWEEN 0 AND {v}",
        "UPDATE t SET spaced = {v}",
        "INSERT INTO fresh VALUES ({v})",
    ]
    sound = [
        "SELECT 1 FROM t WHERE ours >= {v} AND unused < {v} AND spaced IS NOT NULL",
        "SELECT 1 FROM t WHERE spaced >= datetime({v}) AND seconds < unixepoch({v})",
        "SELECT 1 FROM t WHERE strftime('%Y-%m-%dT%H:%M:%SZ', spaced) >= {v}",
        "INSERT INTO t (spaced, ours) VALUES (datetime({v}), {v})",
    ]
    await assert_only_these_are_named(lite, "datetime", "in another form", named, sound)


async def test_sqlite_finds_a_named_check_after_other_named_constraints(lite):
    lite.script("""
        CREATE TABLE t (a, b, CONSTRAINT pk PRIMARY KEY (a), CONSTRAINT small CHECK (a < 9),
          CONSTRAINT one_b UNIQUE (b), CONSTRAINT "not zero" CHECK (a))
    """)
    errors = dict.fromkeys(["small", "not zero", "one_b"], "Bad")
    action = {"errors": ["Bad"], "sql": {"query": "INSERT INTO t VALUES (1, 1)", "errors": errors}}
    [problem] = await lite.problems({"put": action}, errors={"Bad": {"message": "Bad."}})
    assert ("`one_b`" in problem, "`unique`" in problem) == (True, True)
