"""`codegen import` of a database, with each imported action run against it."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from actionspec.testing import Harness
from click.testing import CliRunner

from actionspec_codegen.commands import main
from support.databases import ADA, ADA_AT_BETA, both, error, value

pytestmark = pytest.mark.anyio

ODD = """
CREATE TABLE "Odd {Table}" (
  "order" integer, "two words" text, "a""b{c}?" text DEFAULT '{x}', cursor integer,
  PRIMARY KEY ("order", "two words")
);
CREATE INDEX by_cursor ON "Odd {Table}" (cursor);
CREATE TABLE users (id integer PRIMARY KEY, org text, password_hash text NOT NULL);
CREATE TABLE sessions (token text PRIMARY KEY, org text);
CREATE VIEW totals AS SELECT org, count(*) AS n FROM orders GROUP BY org;
INSERT INTO users VALUES (1, 'acme', 'hash');
"""


def run(db, *options):
    out = db.project.root / "specs/demo.yaml"
    # The command runs an event loop of its own.
    with ThreadPoolExecutor() as thread:
        arguments = ["import", db.url, "--out", str(out), *options]
        return thread.submit(CliRunner().invoke, main, arguments).result()


def imported(db, *options):
    done = run(db, *options)
    assert done.exit_code == 0, done.output
    server = db.project.build().server(settings={"database_url": db.url})
    return Harness(server, caller=ADA, approve=True), done.output


@both
async def test_every_table_and_view_can_be_read_whatever_its_names(db):
    db.script(ODD)
    harness, output = imported(db)
    assert db.url not in output + (db.project.root / "specs/demo.yaml").read_text()
    assert "users.password_hash: left out" in output
    assert "sessions: left out: its key is named like a credential" in output
    async with harness as host:
        actions = host.server.actions
        tables = ["odd_table", "orders", "users"]
        assert list(actions) == sorted(
            [*(f"get_{t}" for t in tables), *(f"list_{t}" for t in [*tables, "lines", "totals"])]
        )
        assert await value(host, "get_users", id=1) == {"id": 1, "org": "acme"}
        assert list(actions["list_orders"].input["properties"]) == ["org", "limit", "cursor"]
        page = await value(host, "list_orders", org="acme", limit=4)
        rest = await value(host, "list_orders", org="acme", limit=4, cursor=page["next"])
        assert [row["id"] for row in page["rows"] + rest["rows"]] == [1, 2, 3, 4, 5]
        assert await value(host, "list_totals", offset=1) == {"rows": [{"org": "beta", "n": 1}]}


@both
async def test_writes_ask_and_keep_defaults_and_what_is_left_out(db):
    db.script(ODD)
    harness, output = imported(db, "--writes", "--only", "odd*", "--only", "users")
    assert "create_users: left out: it would need `password_hash`" in output
    key = {"order": 1, "two_words": "k"}
    async with harness as host:
        row = await value(host, "create_odd_table", **key, cursor=7)
        assert row == key | {"a_b_c__": "{x}", "cursor": 7}
        assert await value(host, "update_odd_table", **key, a_b_c__=None) == row | {"a_b_c__": None}
        assert (await host.call("delete_odd_table", key)).ok
        assert (await error(host, "get_odd_table", **key))["_tag"] == "Refusal"
        assert len(host.questions) == 3


@both
async def test_the_tenants_column_is_never_an_input_and_no_action_crosses_it(db):
    db.script(ODD)
    harness, output = imported(db, "--writes", "--tenant-column", "org")
    assert "Odd {Table}: left out: it has no column `org`" in output
    linted = db.project.codegen("lint", "specs")
    assert linted.returncode == 0 and "tenant-unused" not in linted.stdout, linted
    async with harness as host:
        assert not any(
            "org" in action.input["properties"] for action in host.server.actions.values()
        )
        host.caller = ADA_AT_BETA
        assert [row["id"] for row in (await value(host, "list_orders"))["rows"]] == [6]
        assert (await value(host, "list_orders", ref="b"))["rows"] == []
        for verb in ("get", "update", "delete"):
            assert (await error(host, f"{verb}_orders", id=1))["_tag"] == "Refusal"
        key = {} if db.is_sqlite else {"id": 7}
        assert (await value(host, "create_orders", cents=1, **key))["org"] == "beta"


@both
def test_a_table_whose_tenant_column_is_named_like_a_credential_is_left_out(db):
    db.script("CREATE TABLE notes (id integer PRIMARY KEY, account_token text, body text)")
    done = run(db, "--tenant-column", "account_token", "--only", "notes")
    assert done.exit_code == 1
    assert "notes: left out: its tenant column is named like a credential" in done.output


@both
async def test_no_write_refers_to_another_tenants_row(db):
    db.script("""
        CREATE TABLE kinds (name text PRIMARY KEY);
        CREATE TABLE bins (aisle integer, shelf integer, org text, PRIMARY KEY (shelf, aisle));
        CREATE TABLE notes (
          id text PRIMARY KEY, org text NOT NULL, order_id integer NOT NULL REFERENCES ORDERS (ID),
          reply_to text REFERENCES notes, kind text REFERENCES kinds, aisle integer, shelf integer,
          FOREIGN KEY (SHELF, aisle) REFERENCES bins
        );
        INSERT INTO kinds VALUES ('memo'); INSERT INTO bins VALUES (1, 2, 'acme'), (1, 3, 'beta');
        INSERT INTO notes (id, org, order_id) VALUES ('theirs', 'beta', 6);
    """)
    harness, _ = imported(db, "--writes", "--tenant-column", "org", "--only", "notes")
    own = {"id": "a", "order_id": 1, "kind": "memo", "aisle": 1, "shelf": 2}
    async with harness as host:
        assert (await host.call("create_notes", own)).ok
        missing = await error(host, "create_notes", id="b", order_id=99)
        for theirs in ({"order_id": 6}, {"reply_to": "theirs"}, {"shelf": 3}):
            assert await error(host, "create_notes", **own | {"id": "b"} | theirs) == missing
            assert await error(host, "update_notes", id="a", **theirs) == missing
        assert (await host.call("create_notes", {"id": "b", "order_id": 2, "reply_to": "a"})).ok
        for change in ({}, {"reply_to": "b"}, {"reply_to": None}, {"order_id": 3, "shelf": None}):
            assert (await host.call("update_notes", {"id": "a"} | change)).ok
        db.script("UPDATE notes SET order_id = 6")
        assert (await host.call("update_notes", {"id": "a", "kind": None})).ok


@pytest.mark.slow
async def test_each_type_of_postgres_can_be_written_and_read(pg):
    pg.script("""
        CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN code AS varchar(3);
        CREATE TABLE things (
          id serial PRIMARY KEY, price numeric(6, 2) NOT NULL DEFAULT 0, mood mood, code code DEFAULT 'x',
          flag char(2) DEFAULT 'no', tags text[], data jsonb, blob bytea, seen timestamp, wait interval,
          fee money, twice numeric GENERATED ALWAYS AS (price * 2) STORED
        );
        CREATE MATERIALIZED VIEW unready AS SELECT 1 AS n WITH NO DATA;
    """)
    sent = {
        "price": "4.99",
        "mood": "sad",
        "code": "abc",
        "flag": "ok",
        "tags": ["a", None],
        "data": {"a": 1},
    }
    sent |= {"blob": "AP8=", "seen": "2025-01-31T09:30:00", "wait": "1 mon 2 days", "fee": "1.50"}
    harness, output = imported(pg, "--writes")
    assert "unready: left out: it has never been refreshed" in output
    async with harness as host:
        assert await value(host, "create_things", **sent) == sent | {"id": 1, "twice": "9.98"}
        assert (await value(host, "create_things"))["price"] == "0.00"
        assert await value(host, "update_things", id=2, **sent) == sent | {"id": 2, "twice": "9.98"}
        for changed in ({"price": "1.005"}, {"fee": "1.005"}, {"code": "abcd"}):
            assert (await error(host, "create_things", **changed))["_tag"] == "InvalidInput"


@pytest.mark.slow
async def test_an_imported_write_on_postgres_changes_only_what_it_was_given(pg):
    pg.script("""
        CREATE TABLE things (
          id integer PRIMARY KEY, fee money DEFAULT 0, fees money[], grade "char", days interval day,
          label text DEFAULT gen_random_uuid(), exact numeric DEFAULT random()
        );
        CREATE TABLE heirs () INHERITS (things); INSERT INTO heirs (id) VALUES (1);
    """)
    harness, output = imported(pg, "--writes", "--only", "things")
    assert "things.days: not written" in output
    sent = {"id": 1, "fees": ["1.50"], "grade": "A", "label": "x", "exact": "0." + "1" * 30}
    async with harness as host:
        assert await value(host, "create_things", **sent) == sent | {"fee": "0.00", "days": None}
        for changed in ({"fees": ["1.005"]}, {"grade": "AB"}, {"grade": "é"}, {"days": "25 hours"}):
            assert (await error(host, "create_things", id=2, **changed))["_tag"] == "InvalidInput"
        assert (await error(host, "delete_things", id=1))["_tag"] == "ResultTooLarge"
    assert pg.value("SELECT count(*) FROM things") == "2"


async def test_an_imported_write_on_sqlite_replaces_no_other_row(lite):
    lite.script("""
        CREATE TABLE tags (
          id integer PRIMARY KEY, org text, name text UNIQUE ON CONFLICT REPLACE, icon blob,
          a text DEFAULT "it's", b text DEFAULT new, c boolean DEFAULT TRUE
        );
        INSERT INTO tags (org, name, icon) VALUES ('beta', 'taken', NULL), ('acme', 'mine', 'text');
    """)
    harness, _ = imported(lite, "--writes", "--tenant-column", "org", "--only", "tags")
    async with harness as host:
        assert (await error(host, "create_tags", name="taken"))["_tag"] == "Refusal"
        assert (await error(host, "update_tags", id=2, name="taken"))["_tag"] == "Refusal"
        assert (await value(host, "get_tags", id=2))["icon"] == "dGV4dA=="
        made = await value(host, "create_tags", name="free")
        assert (made["a"], made["b"], made["c"]) == ("it's", "new", True)
    assert lite.value("SELECT org FROM tags WHERE name = 'taken'") == "beta"


def test_a_credential_is_left_out_in_whatever_form_it_is_stored(lite):
    hidden = ["password_digest", "passwordSalt", "encrypted_password", "recovery_codes", "otp_seed"]
    hidden += ["pass", "user_pass", "session_key", "reset_token_digest", "api_key_sha256", "pin"]
    hidden += ["remember_digest"]
    shown = [
        "key",
        "code",
        "password_changed_at",
        "session_id",
        "country_code",
        "content_hash",
        "passenger",
    ]
    shown += ["sort_key", "max_tokens", "bypass"]
    lite.script(f"CREATE TABLE people ({', '.join(hidden + shown)}, has_password boolean)")
    lite.script("""
        CREATE TABLE authtoken_token (key text PRIMARY KEY, created datetime);
        CREATE TABLE api_keys (id integer PRIMARY KEY, digest text, seen datetime);
    """)
    output = imported(lite)[1]
    assert "authtoken_token: left out: its key is named like a credential" in output
    assert re.findall(r"api_keys\.(\w+): left out", output) == ["digest"]
    assert re.findall(r"people\.(\w+): left out", output) == hidden


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--only", "order"], "--only order matches no table"),
        (["--tenant-column", "tenant"], "has no column `tenant`"),
        (["--tenant-column", "org", "--caller", "anyone"], "needs a caller"),
        (["--tag", "x"], "--tag is not for a database"),
    ],
)
def test_options_that_cannot_work_write_nothing(lite, options, says):
    done = run(lite, *options)
    assert done.exit_code
    assert says in done.output
    assert not (lite.project.root / "specs").exists()
