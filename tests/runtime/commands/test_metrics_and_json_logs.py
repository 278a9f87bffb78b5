"""`--metrics-port` and `--log-format json`, on one real server."""

import asyncio
import json

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.project import Project
from support.serving import OverHttp, served

SPEC = """
server: {tenant: "{caller.claims.org}"}
actions:
  login:
    description: Log in.
    caller: authenticated
    readOnly: true
    aliases: [former]
    input: {password: {type: string, secret: true}}
"""
LOGIN = """
import logging

def login(input, ctx):
    logging.getLogger("own").warning("two\\nlines %s", input.password, extra={"p": input.password})
    if input.password.startswith("bad"):
        raise ValueError(input.password)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("observed")).build(SPEC, handlers={"login": LOGIN})
    project.write("tokens.json", '{"t": {"id": "ada-l", "claims": {"org": "acme"}}}')
    return project


@pytest.fixture(scope="module")
def server(built):
    async def calls(url):
        async with OverHttp(url, token="t") as host:
            await host.call("login", {"password": "good-hunter2"})
            await host.call("former", {"password": "good-hunter2"})
            await host.call("made_up")
            await host.call("login", {"password": "bad-hunter2"})

    flags = ["--tokens", "tokens.json", "--log-format", "json", "--metrics-port", 0, "--rest"]
    with served(built.command("http", "--port", 0, *flags), cwd=built.root) as server:
        httpx2.post(f"{server.root}/api/made_up", headers={"Authorization": "Bearer t"})
        asyncio.run(calls(server.url))
        server.wait_for('"outcome":"InternalError"')
        yield server


def test_prometheus_reads_the_calls_by_action_and_outcome_and_nothing_of_a_client(server):
    text = httpx2.get(server.wait_for(r"metrics are at (http[^\"]+)")[1]).text
    counts = {
        (sample.labels["actionspec_action"], sample.labels["actionspec_outcome"]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == "mcp_server_operation_duration_seconds_count"
    }
    assert counts == {("login", "ok"): 2, ("login", "InternalError"): 1}
    assert [
        word for word in ("ada-l", "acme", "hunter2", "made_up", "former") if word in text
    ] == []
    assert httpx2.get(f"{server.root}/metrics").status_code == 404


def test_each_record_is_a_line_of_json_with_no_secret(server):
    lines = [line for line in server.log.splitlines() if not line.startswith("ready: ")]
    records = list(map(json.loads, lines))
    last = [record for record in records if record["logger"] == "actionspec.calls"][-1]
    expected = {"action": "login", "caller": "ada-l", "tenant": "acme", "outcome": "InternalError"}
    assert last.items() >= expected.items() and last["time"].endswith("Z")
    assert "two\nlines ***" in [record["message"] for record in records]
    assert any("ValueError: ***" in record.get("exception", "") for record in records)
    assert "hunter2" not in server.log


@pytest.mark.slow
def test_a_start_that_fails_says_why_in_json(built, server):
    port = server.root.rpartition(":")[2]
    done = built.run(*built.command("stdio", "--log-format", "json", "--metrics-port", port))
    record = json.loads(done.stderr)
    assert done.returncode == 1 and "cannot serve metrics on 127.0.0.1" in record["message"]
