"""The example on SQLite, as it is committed."""

import sqlite3
from contextlib import closing

import pytest
from actionspec import Caller
from actionspec.testing import Harness

from generated.shop.server import create_server
from support.databases import error, value
from support.needs import ROOT

pytestmark = pytest.mark.anyio


@pytest.fixture
async def host(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.sqlite")) as connection:
        connection.executescript((ROOT / "specs/shop/schema.sql").read_text())
    ada = Caller("ada", ["orders:write"], {"org": "acme"})
    async with Harness(create_server, settings={"db": str(path)}, caller=ada, approve=True) as host:
        yield host


async def test_a_tenant_pages_and_edits_only_its_own_orders(host):
    first = await value(host, "find_orders", limit=2)
    second = await value(host, "find_orders", limit=2, cursor=first["next"])
    assert [order["id"] for order in first["orders"] + second["orders"]] == [3, 2, 1]
    await value(host, "update_order", id=2, note="Gift wrap")
    order = await value(host, "update_order", id=2, state="shipped")
    assert (order["state"], order["note"]) == ("shipped", "Gift wrap")
    assert (await error(host, "update_order", id=4, note="Mine"))["_tag"] == "NoSuchOrder"


async def test_a_refund_is_asked_about_made_once_and_never_exceeds_the_total(host):
    refund = {"id": 3, "cents": 500, "reason": "Late"}
    for _ in range(2):
        assert await value(host, "refund_order", **refund, key="a") == {
            "refund_id": 1,
            "cents": 500,
        }
    assert "Refund 500 cents of order 3?" in str(host.questions[0])
    assert (await error(host, "refund_order", **refund, key="b"))["_tag"] == "RefundTooLarge"
    assert (await value(host, "get_order", id=3))["refunded_cents"] == 500
