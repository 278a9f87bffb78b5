"""One small database on each engine, and servers whose actions use it."""

import json
import sqlite3
import textwrap
from contextlib import asynccontextmanager, closing

import pytest
import yaml
from actionspec import Caller
from actionspec.testing import Harness

from .postgres import Postgres

ADA = Caller("ada", claims={"org": "acme"})
BOB = Caller("bob", claims={"org": "acme"})
ADA_AT_BETA = Caller("ada", claims={"org": "beta"})
NO_EFFECT = "The action did not take effect."

SCHEMA = """
CREATE TABLE orders (
  id integer PRIMARY KEY, org text NOT NULL, ref text, cents integer NOT NULL, note text,
  CONSTRAINT not_negative CHECK (cents >= 0)
);
CREATE UNIQUE INDEX one_ref ON orders (org, ref);
CREATE TABLE lines (
  order_id integer NOT NULL REFERENCES orders DEFERRABLE INITIALLY DEFERRED, org text NOT NULL
);
INSERT INTO orders VALUES
  (1, 'acme', 'stored-ref', 100, 'first'), (2, 'acme', 'b', 300, NULL), (3, 'acme', 'c', 300, NULL),
  (4, 'acme', 'd', 200, NULL), (5, 'acme', 'e', 300, NULL), (6, 'beta', 'f', 900, 'theirs');
"""
BUMP = "UPDATE orders SET cents = cents + 1 WHERE id = 1"
CENTS = "SELECT cents FROM orders WHERE id = 1"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
_FRESH = """
SET client_min_messages = error;
DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO app;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO app;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO app;
"""
_POLICY = """
ALTER TABLE {0} ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON {0} USING (org = current_setting('app.org'));
"""
POSTGRES_SETUPS = ["postgres", "pgbouncer", "row-security"]
both = pytest.mark.parametrize(
    "db", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


class Database:
    """`setup` is `sqlite`, or one of `POSTGRES_SETUPS`."""

    def __init__(self, setup, project, postgres=None, schema=SCHEMA):
        self.project, self.postgres = project, postgres
        self.is_sqlite = setup == "sqlite"
        self.declared = {
            "engine": "sqlite" if self.is_sqlite else "postgres",
            "url": "{settings.url}",
        }
        if self.is_sqlite:
            self.url = str(project.root / "shop.sqlite")
            self.script(schema)
            return
        self.url = postgres.url(port=postgres.pooler_port if "pgbouncer" in setup else None)
        if "row-security" in setup:
            self.declared["set"] = {"app.org": "{caller.tenant}"}
            schema += _POLICY.format("orders") + _POLICY.format("lines")
        self.script(_FRESH + schema)

    def script(self, sql):
        if not self.is_sqlite:
            self.postgres.psql(sql)
            return
        with closing(sqlite3.connect(self.url)) as connection:
            connection.executescript(sql)

    def value(self, sql):
        """The one value that a query gives, as text."""
        if not self.is_sqlite:
            return "\n".join(self.postgres.psql(sql))
        with closing(sqlite3.connect(self.url)) as connection:
            return str(connection.execute(sql).fetchone()[0])

    def build(self, actions, *, handlers=None, hooks=None, **sections):
        """An action is read-only if its name starts with `get` or `find`, unless it says."""
        actions = yaml.safe_load(textwrap.dedent(actions)) if isinstance(actions, str) else actions
        usual = {"description": "Act.", "caller": "authenticated"}
        spec = {
            "server": {"tenant": "{caller.claims.org}"},
            "settings": {"url": {"type": "string", "secret": True}},
            "databases": {"shop": self.declared},
            "actions": {
                name: usual | {"readOnly": name.startswith(("get", "find"))} | keys
                for name, keys in actions.items()
            },
        }
        self.project.build(json.dumps(spec | sections), handlers=handlers, hooks=hooks)

    def server(self, **options):
        return self.project.server(settings={"url": self.url}, **options)

    @asynccontextmanager
    async def serve(self, actions, **more):
        self.build(actions, **more)
        async with Harness(self.server(), caller=ADA, approve=True) as host:
            yield host

    async def problems(self, actions, **more):
        self.build(actions, **more)
        return await self.server().check()


async def value(host, action, /, **arguments):
    return (await host.call(action, arguments)).value


async def error(host, action, /, **arguments):
    return (await host.call(action, arguments)).error


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(
    params=["sqlite", *(pytest.param(setup, marks=pytest.mark.slow) for setup in POSTGRES_SETUPS)]
)
def db(request, project):
    server = None if request.param == "sqlite" else request.getfixturevalue("postgres")
    return Database(request.param, project, server)


@pytest.fixture
def pg(project, postgres):
    return Database("postgres", project, postgres)


@pytest.fixture
def lite(project):
    return Database("sqlite", project)
