"""The entries that `config` prints. `make hosts` starts real hosts from them."""

import json
import tomllib

import pytest
from actionspec.hosts import HOSTS

from support.approval_page import build_refunds
from support.project import Project

URL = "https://mcp.example.com/mcp"
SPEC = """
server: {name: Acme Billing}
settings: {key: {type: string, secret: true}}
actions:
  look: {description: Looks., caller: anyone, readOnly: true}
  pay: {description: Pays., caller: authenticated, readOnly: false, approval: always, aliases: [charge]}
"""


@pytest.fixture(scope="module")
def billing(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("config")).build(SPEC)
    return project.build(
        SPEC.replace("{key: {type: string, secret: true}}", "{url: uri}"), name="api"
    )


def config(project, *flags, name="demo", env=None):
    return project.run(*project.command("config", *flags, name=name), env=env)


def test_codex_gets_a_name_that_it_takes_and_waits_for_the_server(billing):
    [(name, entry)] = tomllib.loads(config(billing, "--host", "codex").stdout)[
        "mcp_servers"
    ].items()
    assert (name, entry["required"], entry["startup_timeout_sec"]) == ("Acme-Billing", True, 60)


def test_an_action_that_is_chosen_by_its_alias_gets_a_caller(billing):
    [entry] = json.loads(config(billing, "--action", "charge").stdout)["mcpServers"].values()
    assert "--caller" in entry["args"]


def test_no_entry_is_written_for_an_unknown_action(billing):
    done = config(billing, "--action", "pya")
    assert (done.returncode, "No action is named `pya`" in done.stderr) == (2, True)


def test_gemini_gets_a_folder_in_place_of_pythonpath(billing):
    [entry] = json.loads(config(billing, "--host", "gemini").stdout)["mcpServers"].values()
    assert (entry["cwd"], entry["env"]["DEMO_KEY"]) == (str(billing.root), "${DEMO_KEY}")
    assert "PYTHONPATH" not in entry["env"]


def test_the_host_and_the_terminal_find_the_same_store(billing, tmp_path):
    printed = config(billing, "--host", "codex", env={"XDG_STATE_HOME": str(tmp_path)}).stdout
    [entry] = tomllib.loads(printed)["mcp_servers"].values()
    assert entry["env"]["XDG_STATE_HOME"] == str(tmp_path)


@pytest.mark.parametrize(
    ("host", "line"),
    [
        ("codex", "tool_timeout_sec = 135"),
        ("opencode", '"timeout": 135000'),
        ("openai-agents", '"client_session_timeout_seconds": 135'),
    ],
)
def test_a_host_waits_longer_than_a_call_does(billing, host, line):
    assert line in config(billing, "--host", host, "--wait-seconds=120").stdout


def test_it_says_what_a_tenant_and_a_second_person_need(project):
    notes = config(build_refunds(project)).stderr
    assert "all protected actions need --claim org=VALUE" in notes
    assert "a second person approves `large_refund` only on the page" in notes


def test_an_agent_framework_gets_the_way_to_the_browser(billing):
    printed = config(billing, "--host", "openai-agents", env={"DISPLAY": ":7"}).stdout
    assert json.loads(printed)["params"]["env"]["DISPLAY"] == ":7"


@pytest.mark.parametrize("host", HOSTS)
def test_with_a_url_the_entry_starts_nothing_and_holds_no_setting(billing, host):
    done = config(billing, "--host", host, "--url", URL)
    assert (done.returncode, f'"{URL}"' in done.stdout) == (0, True)
    assert "command" not in done.stdout and "DEMO_KEY" not in done.stdout + done.stderr
    assert ("--require-sign-in" in done.stderr) == (host == "opencode")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--url", URL, "--read-only"], "--read-only has no effect"),
        (["--url", "example.com"], "https://"),
    ],
)
def test_a_url_that_cannot_be_meant_is_a_usage_error(billing, flags, words):
    done = config(billing, *flags)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_a_setting_named_url_keeps_its_flag(billing):
    [entry] = json.loads(config(billing, "--url", URL, name="api").stdout)["mcpServers"].values()
    assert entry["env"]["API_URL"] == URL
    printed = config(billing, "--server-url", URL, name="api").stdout
    assert json.loads(printed)["mcpServers"]["Acme Billing"] == {"type": "http", "url": URL}
