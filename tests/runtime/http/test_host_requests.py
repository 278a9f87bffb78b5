"""What real hosts and clients send, and what they must get back."""

import json

import pytest
from actionspec.commands.serve import http
from actionspec.http.standalone import KEEP_ALIVE_SECONDS
from actionspec.testing import REVISIONS
from openapi_spec_validator import validate

from support.serving import OverHttp, served_here

pytestmark = pytest.mark.anyio

JSON, EVENTS = "application/json", "text/event-stream"


class Accepting(OverHttp):
    accept = JSON

    def headers(self, message):
        self.http.headers.pop("accept", None)
        headers = super().headers(message) | {"accept": self.accept}
        return {name: value for name, value in headers.items() if value is not None}


@pytest.mark.parametrize("sessions", [True, False])
@pytest.mark.parametrize("revision", REVISIONS[:2])
async def test_the_answer_is_in_a_type_that_the_client_takes(teller, revision, sessions):
    arguments = {"code": "await ctx.progress(1)\nreturn [1]"}
    async with (
        served_here(teller.app(sessions=sessions)) as url,
        Accepting(url, revision=revision) as host,
    ):
        for host.accept, types in [
            (JSON, [JSON]),
            ("Application/JSON; charset=utf-8", [JSON]),
            (f"*/*, {EVENTS};q=0", [JSON]),
            (EVENTS, [EVENTS]),
            (None, [JSON, EVENTS]),
        ]:
            for meta in ({}, {"progressToken": 1}):
                assert (await host.call("look", arguments, _meta=meta)).value == [1]
                assert host.response.headers["content-type"].partition(";")[0] in types
            assert "look" in await host.list_tools()
        host.accept = "text/html"
        await host.call("look", arguments)
        assert host.response.status_code == 406


async def test_a_client_that_takes_only_json_is_told_that_approval_is_needed(teller):
    async with (
        served_here(teller.app()) as url,
        Accepting(url, revision=REVISIONS[1], approve=True) as host,
    ):
        reply = await host.call("pay_if_asked", {"code": "pass"})
    assert reply.error["_tag"] == "ApprovalRequired"


def test_by_default_an_idle_connection_outlasts_a_balancers_minute():
    [flag] = [option for option in http.params if option.name == "keep_alive_seconds"]
    assert flag.default == KEEP_ALIVE_SECONDS > 60


async def test_the_revision_with_batches_is_not_agreed_to(teller):
    client = {"name": "old", "version": "1"}
    hello = {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client}
    async with served_here(teller.app()) as url, OverHttp(url, revision=REVISIONS[1]) as host:
        assert (await host.request("initialize", hello)).result["protocolVersion"] in REVISIONS


async def test_a_large_body_cannot_name_one_action_in_its_headers_and_run_another(teller, seen):
    arguments = {"code": "seen.append(1) #" + "x" * 2**17}
    async with served_here(teller.app()) as url, OverHttp(url) as host:
        message = host.message("tools/call", {"name": "statement", "arguments": arguments})
        for host.token, name, status in [
            ("ada", "look", 400),
            (None, "look", 401),
            (None, "statement", 401),
        ]:
            headers = host.headers(message) | {"mcp-name": name}
            assert (await host.http.post(url, json=message, headers=headers)).status_code == status
        assert seen == []
        assert (await host.call("look", arguments)).ok


async def test_rest_shows_a_caller_only_what_it_may_call(teller):
    async with served_here(teller.app()) as url, OverHttp(url) as host:
        root = url.removesuffix("/mcp")
        for token, shown in [("ada", False), ("root", True)]:
            host.http.headers["authorization"] = f"Bearer {token}"
            document = (await host.http.get(f"{root}/openapi.json")).json()
            guess = await host.http.post(f"{root}/api/open_valt")
            texts = json.dumps(document), guess.text
            assert ["open_vault" in text for text in texts] == [shown, shown]
            assert ("combination" in texts[0], "/api/statement" in texts[0]) == (shown, True)
            validate(document)
        host.http.headers["authorization"] = "Bearer ada"
        assert (await host.http.post(f"{root}/api/open_vault")).status_code == 403


async def test_a_428_carries_the_question(teller):
    async with served_here(teller.app()) as url, OverHttp(url, approve=False) as host:
        asked = await host.http.post(url.replace("mcp", "api/pay_if_asked"), json={"code": "pass"})
        await host.call("pay_if_asked", {"code": "pass"})
    assert (asked.status_code, [asked.json()["question"]]) == (428, host.questions)
