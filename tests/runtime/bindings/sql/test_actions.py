"""Reads, writes and their errors. Each test runs on SQLite, and on PostgreSQL in three ways."""

import json
import logging

import anyio
import pytest
from actionspec import Caller
from actionspec.testing import Harness

from support.databases import ADA, ADA_AT_BETA, NO_EFFECT, POSTGRES_SETUPS, error, value

pytestmark = pytest.mark.anyio

ERRORS = {
    "Missing": {"message": "No order {id}.", "fields": {"id": "integer"}},
    **{name: {"message": "No."} for name in ("Taken", "Negative", "Orphan", "Duplicate")},
}
GET = """
get:
  input: {id: integer}
  success: {id: integer, cents: integer, "note?": string}
  sql: {query: "SELECT * FROM orders WHERE org = {caller.tenant} AND id = {id};"}
"""
ADD = "INSERT INTO orders VALUES ({id}, {caller.tenant}, {ref}, {cents}, NULL)"
NEW = {"id": "integer", "ref": "string", "cents": "integer"}
TOTAL = "SELECT sum(cents) FROM orders"


async def test_a_row_fills_the_declared_fields_and_is_the_tenants_alone(db):
    async with db.serve(GET) as host:
        assert await value(host, "get", id=1) == {"id": 1, "cents": 100, "note": "first"}
        assert await value(host, "get", id=2) == {"id": 2, "cents": 300}
        assert await error(host, "get", id=6) == {
            "_tag": "Refusal",
            "message": "No row matches these arguments.",
        }
        host.caller = ADA_AT_BETA
        assert (await value(host, "get", id=6))["note"] == "theirs"
        host.caller = Caller("ada")
        assert (await error(host, "get", id=1))["_tag"] == "Forbidden"


async def test_each_form_of_result(db):
    ids = "SELECT id FROM orders WHERE org = {caller.tenant} AND cents > {above} ORDER BY id"
    forms = {
        "find": ("list<integer>", {}),
        "find_both": (
            {"n": "integer", "ids": "list<integer>"},
            {"result": {"n": "{count}", "ids": "{rows}"}},
        ),
        "get": ("integer", {}),
        "get_maybe": ("integer | null", {"query": {"query": ids, "optional": True}}),
    }
    actions = {
        name: {"input": {"above": "integer"}, "success": success, "sql": {"query": ids} | more}
        for name, (success, more) in forms.items()
    }
    async with db.serve(actions) as host:
        assert await value(host, "find", above=200) == [2, 3, 5]
        assert await value(host, "find", above=999) == []
        assert await value(host, "find_both", above=200) == {"n": 3, "ids": [2, 3, 5]}
        assert await value(host, "get_maybe", above=999) is None
        assert "several rows where one is needed" in (await error(host, "get", above=0))["message"]


@pytest.mark.parametrize("test", ["{ref} IS NULL OR ref = {ref}", "ref = {ref} OR {ref} IS NULL"])
async def test_an_optional_filter_works_in_either_order_and_its_value_stays_text(db, test):
    query = f"SELECT id FROM orders WHERE org = {{caller.tenant}} AND ({test}) ORDER BY id"
    find = {"input": {"ref?": "string"}, "success": "list<integer>", "sql": {"query": query}}
    async with db.serve({"find": find}) as host:
        assert await value(host, "find") == [1, 2, 3, 4, 5]
        assert await value(host, "find", ref="b") == [2]
        assert await value(host, "find", ref="' OR 1=1; DROP TABLE orders --") == []


async def test_a_list_is_one_parameter(db):
    test = "IN (SELECT value FROM json_each({ids}))" if db.is_sqlite else "= ANY({ids})"
    query = f"SELECT id FROM orders WHERE id {test} ORDER BY id"
    find = {"input": {"ids": "list<integer>"}, "success": "list<integer>", "sql": {"query": query}}
    async with db.serve({"find": find}) as host:
        assert await value(host, "find", ids=[3, 1, 99]) == [1, 3]
        assert await value(host, "find", ids=[]) == []


async def test_a_partial_update_tells_a_null_from_a_field_that_was_left_out(db):
    actions = """
    edit:
      input: {"note?": string | null}
      success: {note: string | null}
      sql:
        query: |
          UPDATE orders SET note = CASE WHEN {note?} THEN {note} ELSE note END
          WHERE id = 1 RETURNING note  -- it's the first
    """
    async with db.serve(actions) as host:
        assert await value(host, "edit") == {"note": "first"}
        assert await value(host, "edit", note="{{x}}") == {"note": "{{x}}"}
        assert await value(host, "edit", note=None) == {"note": None}
    assert db.value("SELECT count(note) FROM orders") == "1"


async def test_a_statement_that_finds_no_row_rolls_the_list_back_unless_it_is_optional(db):
    first, second = (
        "UPDATE orders SET cents = cents + 1 WHERE id = 1",
        "DELETE FROM orders WHERE id = {id}",
    )
    strict = {"query": [first, second], "errors": {"none": "Missing"}}
    actions = {
        "strict": {"input": {"id": "integer"}, "errors": ["Missing"], "sql": strict},
        "lax": {
            "input": {"id": "integer"},
            "sql": {"query": [first, {"query": second, "optional": True}]},
        },
    }
    async with db.serve(actions, errors=ERRORS) as host:
        assert await error(host, "strict", id=9) == {
            "_tag": "Missing",
            "message": "No order 9.",
            "id": 9,
        }
        assert db.value(TOTAL) == "2100"
        assert (await host.call("lax", {"id": 9})).ok
        assert (await host.call("strict", {"id": 2})).ok
    assert db.value(TOTAL) == "1802"


async def test_a_constraint_gives_the_error_of_its_name_or_else_of_its_kind(db):
    errors = {"one_ref": "Taken", "unique": "Duplicate", "not_negative": "Negative"}
    line = {
        "query": "INSERT INTO lines VALUES (99, {caller.tenant})",
        "errors": {"foreignKey": "Orphan"},
    }
    actions = {
        "add": {
            "input": NEW,
            "errors": [*errors.values()],
            "sql": {"query": ADD, "errors": errors},
        },
        "add_line": {"errors": ["Orphan"], "sql": line},
    }
    async with db.serve(actions, errors=ERRORS) as host:
        assert (await error(host, "add", id=7, ref="b", cents=1))["_tag"] == "Taken"
        assert (await error(host, "add", id=1, ref="new", cents=1))["_tag"] == "Duplicate"
        assert (await error(host, "add", id=7, ref="new", cents=-1))["_tag"] == "Negative"
        # This one is deferred, and so fails only the commit.
        assert (await error(host, "add_line"))["_tag"] == "Orphan"
        assert (await host.call("add", {"id": 7, "ref": "new", "cents": 1})).ok
    assert db.value("SELECT count(*) FROM lines") == "0"


async def test_an_unlisted_constraint_shows_nothing_stored_and_frees_the_key(db, caplog):
    caplog.set_level(logging.INFO)
    query = "UPDATE orders SET ref = (SELECT ref FROM orders WHERE id = 1) WHERE id = 2"
    copy = {"input": {"key": "string"}, "idempotencyKey": "key", "sql": {"query": query}}
    async with db.serve({"copy": copy}) as host:
        refusal = await error(host, "copy", key="k")
        message = f"A row with one of these values exists already. {NO_EFFECT}"
        assert refusal == {"_tag": "Refusal", "message": message}
        assert "stored-ref" not in caplog.text
        db.script("UPDATE orders SET ref = NULL WHERE id = 1")
        assert (await host.call("copy", {"key": "k"})).ok


async def test_a_keyed_write_runs_once_and_a_declared_error_frees_the_key(db):
    sql = {
        "query": "UPDATE orders SET cents = cents + 1 WHERE id = {id}",
        "errors": {"none": "Missing"},
    }
    bump = {
        "input": {"id": "integer", "key": "string"},
        "idempotencyKey": "key",
        "approval": "always",
    }
    async with db.serve(
        {"bump": bump | {"errors": ["Missing"], "sql": sql}}, errors=ERRORS
    ) as host:
        assert (await error(host, "bump", id=7, key="k"))["_tag"] == "Missing"
        db.script("INSERT INTO orders VALUES (7, 'acme', 'g', 0, NULL)")
        for _ in range(2):
            assert (await host.call("bump", {"id": 7, "key": "k"})).ok
        host.approve = False
        assert (await error(host, "bump", id=7, key="other"))["_tag"] == "ApprovalDenied"
    assert db.value("SELECT cents FROM orders WHERE id = 7") == "1"


@pytest.mark.parametrize(
    ("keys", "tag", "says"),
    [
        ({"success": {"cents": {"type": "integer", "maximum": 5}}}, "UpstreamFailed", '["cents"]'),
        ({"success": {"cents": "integer"}, "maxResultBytes": 5}, "ResultTooLarge", "bytes"),
    ],
)
async def test_a_write_whose_result_breaks_the_contract_is_rolled_back(db, keys, tag, says):
    query = "UPDATE orders SET cents = 77777 WHERE id = 1 RETURNING cents"
    async with db.serve({"edit": keys | {"sql": {"query": query}}}) as host:
        failure = await error(host, "edit")
    assert failure["_tag"] == tag
    assert says in failure["message"]
    assert failure["message"].endswith(NO_EFFECT)
    assert "77777" not in json.dumps(failure)
    assert db.value(TOTAL) == "2100"


async def test_more_rows_than_max_rows_fail_a_read_and_roll_a_write_back(db):
    actions = """
    find:
      input: {"limit?": integer}
      success: list<integer>
      sql: {query: "SELECT id FROM orders LIMIT coalesce({limit}, 99)", maxRows: 3}
    clear: {sql: {query: UPDATE orders SET cents = 0, maxRows: 3}}
    clear_and_show:
      success: list<integer>
      sql: {query: UPDATE orders SET cents = 0 RETURNING id, maxRows: 3}
    clear_three:
      success: integer
      sql:
        query: WITH few AS (SELECT 3 AS n) UPDATE orders SET cents = 0 WHERE id <= (SELECT n FROM few)
        maxRows: 3
        result: "{count}"
    """
    async with db.serve(actions) as host:
        assert len(await value(host, "find", limit=3)) == 3
        too_many = await error(host, "find")
        assert (too_many["_tag"], too_many["limit"]) == ("ResultTooLarge", 3)
        for write in ("clear", "clear_and_show"):
            assert (await error(host, write))["message"].endswith(NO_EFFECT)
        assert db.value(TOTAL) == "2100"
        assert await value(host, "clear_three") == 3


@pytest.mark.slow
@pytest.mark.parametrize("db", POSTGRES_SETUPS, indirect=True)
async def test_max_rows_counts_the_writes_inside_with(db):
    clear = "UPDATE orders SET cents = 0 WHERE id <= {last}"
    queries = [
        f"WITH done AS ({clear} RETURNING id) SELECT count(*) FROM done",
        f"WITH done AS /* all */ ({clear}) INSERT INTO lines VALUES (1, 'acme')",
        f"WITH done AS MATERIALIZED (WITH n AS (SELECT) {clear}) SELECT 1",
    ]
    actions = {
        f"clear{n}": {"input": {"last": "integer"}, "sql": {"query": query, "maxRows": 3}}
        for n, query in enumerate(queries)
    }
    async with db.serve(actions) as host:
        for name in actions:
            assert (await error(host, name, last=4))["_tag"] == "ResultTooLarge"
        assert db.value(TOTAL) == "2100"
        for name in actions:
            assert (await host.call(name, {"last": 2})).ok


async def test_an_endless_result_is_not_read_to_its_end(db):
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    async with db.serve({"find": {"success": "list<integer>", "sql": {"query": query}}}) as host:
        assert (await error(host, "find"))["limit"] == 1000


async def test_a_failure_shows_neither_the_url_nor_the_databases_words(db, caplog):
    async with db.serve(GET) as host:
        assert (await host.call("get", {"id": 1})).ok
        db.script("ALTER TABLE orders RENAME TO moved")
        assert await error(host, "get", id=1) == {
            "_tag": "UpstreamFailed",
            "message": "The database `shop` could not run the statement.",
        }
        assert "orders" in caplog.text
        assert db.url not in caplog.text
        db.script("ALTER TABLE moved RENAME TO orders; ALTER TABLE orders ADD more text")
        assert (await host.call("get", {"id": 1})).ok


@pytest.mark.slow
@pytest.mark.parametrize("db", ["postgres", "pgbouncer"], indirect=True)
async def test_a_migration_that_changes_a_type_fails_no_call(db):
    async with db.serve(GET) as host:
        before = await value(host, "get", id=1)
        db.script("ALTER TABLE orders ALTER cents TYPE numeric")
        assert await value(host, "get", id=1) == before


async def test_many_calls_at_once_each_get_their_own_tenants_rows(db):
    """With named statements, many of these would fail behind pgbouncer."""
    query = "SELECT org FROM orders WHERE org = {caller.tenant} LIMIT 1"
    bump = "UPDATE orders SET cents = cents + 1 WHERE org = {caller.tenant} AND id IN (1, 6)"
    db.build(
        {
            "get": {"success": {"org": "string"}, "sql": {"query": query}},
            "bump": {"sql": {"query": bump}},
        }
    )
    server = db.server()

    async def work(host):
        assert await value(host, "get") == {"org": host.caller.claims["org"]}
        assert (await host.call("bump", {})).ok

    async with (
        Harness(server, caller=ADA) as acme,
        Harness(server, caller=ADA_AT_BETA) as beta,
        anyio.create_task_group() as group,
    ):
        for host in [acme, beta] * 30:
            group.start_soon(work, host)
    assert db.value(TOTAL) == "2160"


async def test_it_serves_as_a_resource_a_task_and_through_search_and_is_audited(db):
    actions = {
        "get": {
            "input": {"id": "integer"},
            "success": {"cents": "integer"},
            "resource": "orders://{id}",
            "sql": {"query": "SELECT cents FROM orders WHERE id = {id}"},
        },
        "note": {
            "task": True,
            "input": {"text": {"type": "string", "secret": True}},
            "success": {"id": "integer"},
            "sql": {"query": "UPDATE orders SET note = {text} WHERE id = 2 RETURNING id"},
        },
    }
    db.build(actions, server={"tenant": "{caller.claims.org}", "search": True})
    records = []
    async with Harness(db.server(audit=records.append), caller=ADA) as host:
        assert (await host.read_resource("orders://1")).value == {"cents": 100}
        assert await value(host, "read_action", name="get", arguments={"id": 4}) == {"cents": 200}
        arguments = {"text": "a private word"}
        assert await value(host, "write_action", name="note", arguments=arguments) == {"id": 2}
    assert db.value("SELECT note FROM orders WHERE id = 2") == "a private word"
    assert {record["action"] for record in records} == {"get", "note"}
    assert "private" not in json.dumps(records)


@pytest.mark.slow
async def test_a_limit_that_is_null_still_has_max_rows(pg):
    sql = {"query": "SELECT id FROM orders LIMIT {limit}", "maxRows": 3}
    find = {"input": {"limit?": "integer"}, "success": "list<integer>", "sql": sql}
    async with pg.serve({"find": find}) as host:
        assert len(await value(host, "find", limit=2)) == 2
        assert (await error(host, "find"))["_tag"] == "ResultTooLarge"


async def test_around_sees_a_declared_error_and_its_own_result_is_still_checked(lite):
    hooks = """
    from . import errors

    async def around(call, proceed):
        try:
            return (await proceed()) | {"extra": 1}
        except errors.Missing:
            return {"cents": 0}
    """
    sql = {"query": "SELECT cents FROM orders WHERE id = {id}", "errors": {"none": "Missing"}}
    get = {
        "input": {"id": "integer"},
        "success": {"cents": "integer"},
        "errors": ["Missing"],
        "sql": sql,
    }
    async with lite.serve({"get": get}, errors=ERRORS, hooks=hooks) as host:
        assert await value(host, "get", id=9) == {"cents": 0}
        assert (await error(host, "get", id=1))["_tag"] == "InternalError"
