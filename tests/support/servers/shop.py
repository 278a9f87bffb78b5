import json

import pytest

from support.library import Library
from support.needs import ROOT
from support.project import Project
from support.serving import served

SPEC = """
types:
  Order: {fields: {id: integer, placed: datetime, note: string | null, tags: list<string>}}
  Card: {fields: {by: {enum: [card]}, number: string, save?: boolean}}
  Cash: {fields: {by: {enum: [cash]}, change?: number | null}}
  Payment: {union: [Card, Cash], by: by}
errors:
  NoOrder: {message: "No order {id}, é.", hint: List them., status: 404, fields: {id: integer, since?: date}}
x-open: &open {description: D., caller: anyone, readOnly: true}
actions:
  get: {<<: *open, input: {id: integer, note?: string | null}, success: Order, errors: [NoOrder]}
  pay: {<<: *open, input: Payment, success: Card | Cash}
  word: {<<: *open, success: string}
  label: {<<: *open, success: {text: string, picture: image}}
  refuse: *open
  crash: *open
  slow: {<<: *open, timeout: 0.05}
  unwritten: *open
  ship: {description: D., caller: {scopes: [ship]}, readOnly: false, success: string}
  audit: {description: D., caller: {scopes: [audit]}, readOnly: true}
  cancel: {description: D., caller: authenticated, readOnly: false, approval: always, input: {id: integer}}
  echo:
    <<: *open
    description: Gives its input back.
    success: object
    input:
      pageSize?: {type: integer, description: How many at once.}
      state?: {enum: [open, closed]}
      dry_run?: boolean
      name?: string | null
      ids?: list<integer>
      tags?: list<string>
      where?: {fields: {x: number}}
      url?: string
      "yes?": string
      help?: string
"""
BODIES = {
    "get": """if input.id != 1:
        raise errors.NoOrder(id=input.id, since=dt.date(2026, 1, 2))
    note = "absent" if input.note is actionspec.MISSING else input.note
    return models.Order(id=1, placed=dt.datetime(2026, 1, 2, tzinfo=dt.UTC), note=note, tags=["é"])""",
    "pay": "return input",
    "echo": "return input",
    "word": "return '42'",
    "label": "return {'text': 't', 'picture': actionspec.Image(data=b'png', mime_type='image/png')}",
    "refuse": "raise actionspec.Refusal('Not today.', suggested_tool='get')",
    "crash": "raise KeyError('secret')",
    "slow": "await asyncio.sleep(60)",
    "ship": "await asyncio.sleep(0)\n    return ctx.caller.id",
    "cancel": "return None",
}
HANDLER = """
import asyncio, datetime as dt
import actionspec
from .. import errors, models

async def {}(input, ctx):
    {}
"""


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    project.write("tokens.json", json.dumps({"ada": {"id": "ada", "scopes": ["ship"]}}))
    return project.build(SPEC, handlers={n: HANDLER.format(n, b) for n, b in BODIES.items()})


@pytest.fixture(scope="session")
def shop_server(shop):
    command = shop.command("http", "--port", 0, "--rest", "--tokens", "tokens.json")
    with served(command, cwd=shop.root) as server:
        yield server


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return Library(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="session")
def library_server(library):
    command = library.command("http", "--port", 0, "--tokens", "tokens.json")
    with served(command, cwd=library.root) as server:
        yield server


@pytest.fixture
def tracker(monkeypatch):
    monkeypatch.setenv("TRACKER_DB", ":memory:")
    return Project(ROOT).server("tracker")
