"""A value travels exactly, in both directions, or the error names its field or column."""

import pytest
from actionspec import Caller

from support.databases import POSTGRES_SETUPS, both, error, value

pytestmark = pytest.mark.anyio

BYTES = {"type": "string", "format": "byte"}
MONEY = {"type": "decimal", "scale": 2}
UUID = "123e4567-e89b-12d3-a456-426614174000"
TYPES = (
    "CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN year AS integer CHECK (VALUE > 1900);"
)

# Each row has a column's type on PostgreSQL and on SQLite, its field's type, and values.
ROUND_TRIPS = [
    ("bigint", "integer", "integer", [0, -(2**63), 2**63 - 1]),
    ("numeric", "text", "decimal", ["12.50", "-0.000000000000000000000001", "1" + "0" * 40]),
    ("float8", "real", "number", [0.1, 1e308, 5]),
    ("real", "real", "number", [0.1, 16777216]),
    ("text", "text", "string", ["", "ünï 😀 '\"\\", "[1]"]),
    ("boolean", "integer", "boolean", [True, False]),
    ("date", "text", "date", ["2024-02-29", "9999-12-31", "0001-01-01"]),
    (
        "timestamptz",
        "text",
        "datetime",
        ["2025-01-31T09:30:00.000001Z", "9999-12-31T23:59:59.999999Z"],
    ),
    ("timestamp", "text", "string", ["2025-01-31T09:30:00"]),
    ("time", "text", "string", ["09:30:00", "23:59:59.999999"]),
    ("uuid", "text", "uuid", [UUID]),
    ("mood", "text", {"enum": ["glad", "sad"]}, ["sad"]),
    ("year", "integer", "integer", [1999]),
    ("mood[]", "text", "list<string>", [["sad", "glad"], []]),
    ("integer[]", "text", "list<list<integer | null>>", [[[1, None], [3, 4]]]),
    ("date[]", "text", "list<date>", [["9999-12-31"]]),
    ("numeric[]", "text", "list<decimal>", [["1.10"]]),
    ("jsonb", "text", "object", [{"a": [1, 0.1, None, "x"], "big": 2**70}]),
    ("jsonb[]", "text", "list<object>", [[{"a": [1]}]]),
    ("json", "", "any", ["text", '{"a": 1}', 1.5]),
    ("bytea", "blob", BYTES, ["AP8Q", ""]),
]


def echo(field, column="v"):
    query = f"INSERT INTO t ({column}) VALUES ({{v}}) RETURNING {column} AS v"
    return {"input": {"v": field}, "success": {"v": field}, "sql": {"query": query}}


async def test_each_type_comes_back_as_it_was_sent(db):
    columns = ", ".join(f"c{n} {row[db.is_sqlite]}" for n, row in enumerate(ROUND_TRIPS))
    db.script(TYPES * (not db.is_sqlite) + f"CREATE TABLE t ({columns})")
    async with db.serve(
        {f"c{n}": echo(row[2], f"c{n}") for n, row in enumerate(ROUND_TRIPS)}
    ) as host:
        for n, (*_, values) in enumerate(ROUND_TRIPS):
            for sent in values:
                assert await value(host, f"c{n}", v=sent) == {"v": sent}


@pytest.mark.slow
async def test_an_argument_that_postgres_would_change_is_refused_by_name(pg):
    cases = [
        ("integer", "number", 1.5),
        ("integer", "integer", 2**31),
        ("real", "number", 0.123456789),
        ("real", "number", 1e300),
        ("numeric(10, 2)", "decimal", "1.005"),
        ("numeric(10, 2)", "number", 1.005),
        ("numeric(10, 2)[]", "list<decimal>", ["1.005"]),
        ("timestamptz(0)", "datetime", "2025-01-31T09:30:00.5Z"),
        ("float8", "integer", 2**53 + 1),
        ("text", "string", "a\0b"),
        ("jsonb", "object", {"a": "\0"}),
        ("uuid", "string", "seven"),
        ("timestamptz", "datetime", "2025-01-31T09:30:00.0000001Z"),
        ("timestamptz", "string", "2025-01-31T09:30:00"),
        ("timestamp", "string", "2025-01-31T09:30:00+02:00"),
        ("integer[]", "list<number>", [1.5]),
        ("integer[]", "list<list<integer>>", [[1], [2, 3]]),
        ("bytea", BYTES, "not base64"),
    ]
    pg.script(f"CREATE TABLE t ({', '.join(f'c{n} {case[0]}' for n, case in enumerate(cases))})")
    async with pg.serve(
        {f"c{n}": echo(case[1], f"c{n}") | {"success": "any"} for n, case in enumerate(cases)}
    ) as host:
        for n, case in enumerate(cases):
            failure = await error(host, f"c{n}", v=case[2])
            assert [issue["path"] for issue in failure.get("issues", ())] == [["v"]], case
    assert pg.value("SELECT count(*) FROM t") == "0"


@pytest.mark.slow
@pytest.mark.parametrize("db", POSTGRES_SETUPS, indirect=True)
async def test_an_update_does_not_round_to_the_columns_scale(db):
    db.script("ALTER TABLE orders ALTER cents TYPE numeric(10, 2)")
    forms = ["{v}", "coalesce({v}, cents)", "CASE WHEN {v?} THEN {v} ELSE cents END"]
    actions = {
        f"set{n}": {
            "input": {"v?": "decimal"},
            "sql": {"query": f"UPDATE orders SET cents = {form}"},
        }
        for n, form in enumerate(forms)
    }
    async with db.serve(actions) as host:
        for name in actions:
            assert (await error(host, name, v="1.005"))["issues"][0]["path"] == ["v"]
            assert (await host.call(name, {"v": "1.500"})).ok


@pytest.mark.slow
@pytest.mark.parametrize("db", ["postgres", "pgbouncer"], indirect=True)
async def test_a_write_rounds_no_argument_however_it_reaches_its_column(db):
    db.script("""
        CREATE DOMAIN cash AS numeric(10, 2) CHECK (VALUE >= 1); CREATE DOMAIN fine AS numeric(9, 4);
        CREATE TABLE t (a numeric(10, 2), d cash, b numeric(8, 3), f fine, free numeric);
        CREATE TABLE one (a numeric(10, 2));
        CREATE TABLE moments (at timestamptz(0), exact timestamptz, clock time(0));
        INSERT INTO t (a) VALUES (1);
    """)
    moment = "2025-01-31T09:30:00.5Z"
    rounding = {
        "INSERT INTO t (a) VALUES (1), ({v})": "1.005",
        "INSERT INTO t (b, a) VALUES (1, {v}), (2, 2)": "1.005",
        "INSERT INTO one VALUES (1), ({v})": "1.005",
        "INSERT INTO t (a) SELECT unnest({v}::numeric[])": ["1", "1.005"],
        "INSERT INTO t (a) SELECT 1.0 UNION ALL SELECT {v}": "1.005",
        "WITH x AS MATERIALIZED (SELECT {v}::numeric n) INSERT INTO t (a) TABLE x": "1.005",
        "INSERT INTO t (d) VALUES ({v})": "1.005",
        "INSERT INTO t (b) VALUES (1), ({v}::numeric(8, 3))": "1.0005",
        "UPDATE t SET a = coalesce(a, {v})": "1.005",
        "UPDATE t SET a = a + {v}": "1.005",
        "INSERT INTO moments (at) VALUES (now()), ({v})": moment,
        "INSERT INTO moments (clock) VALUES ({v})": "09:30:00.5",
    }
    exact = {
        "INSERT INTO t (a) VALUES (1), ({v}), (2)": "1.500",
        "INSERT INTO t (a, b) VALUES (1, {v})": "1.005",
        "INSERT INTO t (a, f) VALUES (1, {v})": "1.0005",
        "INSERT INTO t (a, free) VALUES (1, {v})": "1." + "1" * 50,
        "INSERT INTO t (b) VALUES (1), ({v})": "1.005",
        "INSERT INTO t (a, b) VALUES (1, 1), (1, {v}::numeric(8, 3))": "1.005",
        "UPDATE t SET a = a * {v}": "1.075",
        "UPDATE t SET a = round({v}, 2)": "1.075",
        "UPDATE t SET a = 1 WHERE a >= {v}": "1.075",
        "INSERT INTO moments (at, exact) VALUES (now(), {v})": moment,
    }
    cases = list((rounding | exact).items())
    actions = {
        f"set{n}": {"input": {"v": "any"}, "sql": {"query": query}}
        for n, (query, _) in enumerate(cases)
    }
    async with db.serve(actions) as host:
        for n, (query, sent) in enumerate(cases):
            reply = await host.call(f"set{n}", {"v": sent})
            assert reply.ok == (query in exact), query
            assert reply.ok or "more digits after" in reply.error["issues"][0]["message"], query


@pytest.mark.slow
async def test_a_write_rounds_no_argument_to_a_negative_scale(pg):
    pg.script("CREATE TABLE t (hundreds numeric(5, -2), whole numeric(5, 0))")
    queries = {
        "one": "INSERT INTO t (hundreds, whole) VALUES ({v}, 7)",
        "rows": "INSERT INTO t (hundreds) VALUES (100), ({v})",
        "cast": "INSERT INTO t (whole) VALUES ({v}::numeric(5, -2))",
        "other": "INSERT INTO t (hundreds, whole) VALUES (100, {v})",
    }
    actions = {name: {"input": {"v": "any"}, "sql": {"query": q}} for name, q in queries.items()}
    async with pg.serve(actions) as host:
        for name in ("one", "rows", "cast"):
            assert (await host.call(name, {"v": "200"})).ok
            refused = await host.call(name, {"v": "149"})
            assert "no multiple of 100" in refused.error["issues"][0]["message"], name
        assert (await host.call("other", {"v": "149"})).ok


def selects(cases):
    return {
        f"get{n}": {"success": {"v": field}, "sql": {"query": f"SELECT {expression} AS v"}}
        for n, (expression, field, *_) in enumerate(cases)
    }


async def assert_each_is_refused(db, cases):
    async with db.serve(selects(cases)) as host:
        for n, case in enumerate(cases):
            failure = await error(host, f"get{n}")
            assert failure["_tag"] == "UpstreamFailed", case
            assert "`v`" in failure["message"] or '["v"' in failure["message"], case


@pytest.mark.slow
async def test_a_stored_value_that_json_cannot_hold_fails_by_its_column(pg):
    cases = [
        ("'infinity'::date", "date"),
        ("'-infinity'::timestamptz", "datetime"),
        ("ARRAY['infinity'::timestamp]", "list<string>"),
        ("'0044-03-15 BC'::date", "string"),
        ("'24:00'::time", "string"),
        ("'NaN'::float8", "number | null"),
        ("'NaN'::real", "number"),
        ("'NaN'::numeric", "decimal"),
        ("1234567890.123456789", "number"),
        ("1.005", MONEY),
        ("'[0.12345678901234567890]'::jsonb", "any"),
        ("NULL::integer", "integer"),
    ]
    await assert_each_is_refused(pg, cases)


async def test_what_sqlite_stores_against_a_fields_type_fails_by_its_column(lite):
    cases = [
        ("'twelve'", "integer"),
        ("12", "string"),
        ("2", "boolean"),
        ("12.5", "decimal"),
        ("9e999", "number"),
        ("9e15 * 10", "integer"),
        ("x'00'", "string"),
        ("'text'", BYTES),
        ("CAST(x'ff' AS TEXT)", "string"),
        ("'{{'", "object"),
        ("'2025-01-31 09:30:00'", "datetime"),
    ]
    await assert_each_is_refused(lite, cases)


@pytest.mark.slow
async def test_postgres_values_fill_the_fields_that_hold_them_exactly(pg):
    cases = [
        ("(SELECT sum(id::bigint) FROM orders)", "integer", 21),
        ("12.5000", MONEY, "12.50"),
        ("0.25", "number", 0.25),
        ("1e-7", "decimal", "0.0000001"),
        ("timestamptz '2025-01-31 09:30+02'", "datetime", "2025-01-31T07:30:00Z"),
        ("interval '1 mon 2 days'::text", "string", "1 mon 2 days"),
        (
            "json_build_object('price', 0.10000000000000000001, 'hidden', 1, 'gone', NULL)",
            {"fields": {"price": "decimal", "gone?": "string"}},
            {"price": "0.10000000000000000001"},
        ),
    ]
    async with pg.serve(selects(cases)) as host:
        for n, (*_, expected) in enumerate(cases):
            assert await value(host, f"get{n}") == {"v": expected}


async def test_sqlite_rounds_no_decimal_into_a_float_column(lite):
    lite.script("CREATE TABLE t (d decimal(30, 2), r real, v text); CREATE TABLE one (n numeric)")
    rounding = [
        "INSERT INTO t (d) VALUES ({v})",
        'INSERT INTO t ("R") VALUES ({v})',
        "INSERT INTO one VALUES ({v})",
        "UPDATE t SET d = {v} RETURNING v",
    ]
    actions = {
        f"a{n}": {"input": {"v": "decimal"}, "sql": {"query": query}}
        for n, query in enumerate(rounding)
    }
    long = "12345678901234567.89"
    async with lite.serve(actions | {"text": echo("decimal")}) as host:
        for name in actions:
            assert (await error(host, name, v=long))["issues"][0]["path"] == ["v"]
            assert (await host.call(name, {"v": "12.50"})).ok
        assert await value(host, "text", v=long) == {"v": long}


async def test_sqlite_turns_no_text_into_a_number(lite):
    lite.script("""
        CREATE TABLE t (id integer PRIMARY KEY, s string, "a b" date, end json, v text, bare);
        CREATE TABLE two (v varchar(9), n numeric); CREATE TABLE exact (a any) STRICT;
        INSERT INTO t (id) VALUES (1);
    """)
    changing = [
        "INSERT INTO t (v, s) VALUES ('a, (', {v})",
        'INSERT INTO main.t AS x ("A B", v) VALUES (1, 2), ({v}, 3) RETURNING id',
        "REPLACE INTO two VALUES (lower('A'), {v})",
        "WITH x AS (SELECT 1) INSERT INTO two (n, v) SELECT {v} AS n, 1 FROM x",
        "INSERT INTO t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET v = 1, s = {v}",
        "UPDATE t SET end = CASE WHEN NOT {v?} THEN end ELSE {v} END WHERE id = 1",
        "UPDATE t SET v = 1 IS DISTINCT FROM 2, [s] = coalesce(nullif({v}, ''), s)",
        "UPDATE t SET (v, s) = (1, (SELECT {v}))",
    ]
    keeping = [
        "INSERT INTO t (s, v, bare) VALUES (1, {v}, {v})",
        "INSERT INTO two VALUES ({v}, 1)",
        "INSERT INTO exact VALUES ({v})",
        "INSERT INTO t (s) VALUES (CAST({v} AS INTEGER))",
        "UPDATE t SET v = {v}, s = length({v}) WHERE id = 1 OR s = {v}",
        "UPDATE t SET s = CASE WHEN v = {v} THEN 1 ELSE (SELECT 2 WHERE {v}) END",
    ]
    actions = {
        f"a{n}": {"input": {"v?": "string"}, "sql": {"query": ["DELETE FROM lines", query]}}
        for n, query in enumerate(changing + keeping)
    }
    async with lite.serve(actions) as host:
        for name, query in zip(actions, changing + keeping, strict=True):
            lite.script("INSERT INTO lines VALUES (1, 'acme')")
            reply = await host.call(name, {"v": "007"})
            assert reply.ok == (query in keeping), query
            if not reply.ok:
                assert reply.error["issues"][0]["path"] == ["v"]
                assert lite.value("SELECT count(*) FROM lines") == "1"
                assert (await host.call(name, {"v": "2025-01-31 09:30:00"})).ok, query


async def test_sqlite_refuses_just_the_values_that_it_would_change(lite):
    lite.script("CREATE TABLE t (v datetime, r real, org integer)")
    texts = ["2025", " 7\n", "+.5", "5.", "-1E3", "1e999", "9" * 30, "\v1", "", ".", "1e", "0x10"]
    texts += ["1_0", "\u0661", "\u00a01", "NaN", "Inf", "1 2", "2025-01-31", "09:30"]
    actions = {"text": echo("string"), "real": echo("integer", "r"), "money": echo("decimal")}
    actions["claim"] = {"sql": {"query": "INSERT INTO t (org) VALUES ({caller.tenant})"}}
    async with lite.serve(actions) as host:
        for text in texts:
            lite.script(f"DELETE FROM t; INSERT INTO t (v) VALUES ('{text}')")
            if lite.value("SELECT typeof(v) FROM t") == "text":
                assert await value(host, "text", v=text) == {"v": text}
            else:
                assert (await error(host, "text", v=text))["_tag"] == "InvalidInput", text
        assert (await error(host, "real", v=2**53 + 1))["_tag"] == "InvalidInput"
        assert (await error(host, "money", v="12345678901234567.89"))["_tag"] == "InvalidInput"
        assert await value(host, "money", v=str(2**53 + 1)) == {"v": str(2**53 + 1)}
        host.caller = Caller("ada", claims={"org": "42"})
        assert (await host.call("claim", {})).ok
        host.caller = Caller("ada", claims={"org": "042"})
        assert (await error(host, "claim"))["_tag"] == "Forbidden"


async def test_sqlite_compares_a_decimal_at_its_scale_and_refuses_a_huge_integer(lite):
    lite.script("CREATE TABLE t (v text, n integer)")
    async with lite.serve({"money": echo(MONEY), "count": echo("integer", "n")}) as host:
        for spelling in ("12.5", "012.50"):
            assert await value(host, "money", v=spelling) == {"v": "12.50"}
        assert (await error(host, "count", v=2**63))["issues"][0]["path"] == ["v"]


@both
async def test_a_claim_of_digits_is_an_integer_and_any_other_is_forbidden(db):
    db.script("CREATE VIEW shown AS SELECT id AS owner, cents FROM orders")
    queries = [
        "SELECT cents FROM orders WHERE id = {caller.tenant}",
        'SELECT cents FROM orders o WHERE ({caller.tenant} = o."id")',
        "SELECT cents FROM orders WHERE orders.id IN (0, {caller.tenant})",
        "SELECT cents FROM orders WHERE id BETWEEN 1 AND {caller.tenant}",
        "SELECT cents FROM orders WHERE id = coalesce({caller.tenant}, 0)",
        "SELECT cents FROM shown WHERE owner IS NOT DISTINCT FROM {caller.tenant}",
        "UPDATE orders SET note = 'x' WHERE id = {caller.tenant} RETURNING cents",
    ]
    actions = {f"a{n}": {"success": "integer", "sql": {"query": q}} for n, q in enumerate(queries)}
    async with db.serve(actions) as host:
        for name, query in zip(actions, queries, strict=True):
            for org in ("1", 1):
                host.caller = Caller("ada", claims={"org": org})
                assert await value(host, name) == 100, query
            for org in ("01", "1.0", "1e0", "1.5"):
                host.caller = Caller("ada", claims={"org": org})
                assert (await error(host, name))["_tag"] == "Forbidden", query


async def test_a_claim_that_looks_like_a_number_is_text_to_a_text_column(lite):
    lite.script("UPDATE orders SET org = '007' WHERE id = 6")
    query = "SELECT id FROM orders WHERE id > 0 AND org = {caller.tenant}"
    async with lite.serve({"get": {"success": "list<integer>", "sql": {"query": query}}}) as host:
        for org, ids in (("007", [6]), ("7", [])):
            host.caller = Caller("ada", claims={"org": org})
            assert await value(host, "get") == ids


async def test_sqlite_rounds_no_float_into_a_text_column(lite):
    lite.script("CREATE TABLE t (v text)")
    async with lite.serve({"put": echo("number") | {"success": "any"}}) as host:
        assert await value(host, "put", v=0.25) == {"v": "0.25"}
        assert (await error(host, "put", v=0.1 + 0.2))["_tag"] == "InvalidInput"


async def test_sqlite_keeps_one_spelling_of_a_moment(lite):
    lite.script("CREATE TABLE t (v text)")
    async with lite.serve({"put": echo("datetime")}) as host:
        for sent, kept in (
            ("2025-02-01T01:30:00+02:00", "2025-01-31T23:30:00Z"),
            ("2025-01-31t23:30:00.000z", "2025-01-31T23:30:00Z"),
            ("2025-01-31T23:30:00.123456780-00:00", "2025-01-31T23:30:00.12345678Z"),
        ):
            assert await value(host, "put", v=sent) == {"v": kept}
        assert (await error(host, "put", v="0001-01-01T00:00:00+01:00"))["_tag"] == "InvalidInput"
