"""Each folder here is a project as a user kept it. None is ever edited or rebuilt."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from actionspec import Caller
from actionspec.contract import FORMAT, Contract
from actionspec.schema.walk import descendants
from actionspec.testing import Harness

from support.approvals import retry
from support.upstream import MockUpstream

HERE = Path(__file__).parent

# For each project: its package, edits to its specs, and the reasons that accept those edits.
PROJECTS = {
    "format-1": ("store", {"maximum: 9": "maximum: 5"}, ["Nobody buys more than five."]),
    "format-2": ("depot", {"maximum: 9": "maximum: 5"}, ["Nobody sends more than five."]),
    "format-3": ("fund", {"maximum: 9": "maximum: 5"}, ["No grant has more than five parts."]),
    "release-0.2.0": ("clinic", {"maximum: 9": "maximum: 5"}, ["No room holds more than five."]),
    "release-0.1.0": (
        "library",
        {
            "maximum: 9": "maximum: 5",
            "[staff]": "[staff, desk]",
            "approval: conditional": "approval: never",
            "      due: date | null\n": "",
        },
        [
            *("A title can be changed back.", "All staff have it."),
            *("Nobody asks for more than five.", "Nobody reads it."),
        ],
    ),
}


def copied(name, project):
    shutil.copytree(HERE / name, project.root, dirs_exist_ok=True)
    return project


def rebuilt(name, project):
    """The project after a build, which must leave the user's files as they were."""
    copied(name, project)
    own = [*project.root.glob("generated/*/hooks.py"), *project.root.glob("generated/*/handlers/*")]
    before = [path.read_bytes() for path in own]
    built = project.codegen("build", "specs")
    assert built.returncode == 0, built.stderr
    assert [path.read_bytes() for path in own] == before
    assert project.complaints() == ""
    return project


@pytest.mark.parametrize("name", PROJECTS)
def test_its_specs_still_mean_its_contract_and_its_accepted_changes_still_match(project, name):
    package, edits, reasons = PROJECTS[name]
    copied(name, project)

    def changes():
        contract = f"generated/{package}/contract.json"
        done = project.codegen("diff", contract, "specs", "--format", "json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["changes"]

    assert changes() == []
    for spec in project.root.glob("specs/**/*.yaml"):
        for old, new in edits.items():
            spec.write_text(spec.read_text().replace(old, new))
    assert sorted(change["accepted"] for change in changes()) == reasons


def test_format_1_rebuilds_and_runs(project):
    rebuilt("format-1", project)
    buy = project.command("call", "buy", "--name=hat", "--caller=ada", "--scope=buy", name="store")
    assert (
        project.run(*buy, "--from=2026-01-01").stdout == '{"name":"hat for ada","state":"used"}\n'
    )
    assert json.loads(project.run(*buy, "--count=2").stderr)["message"] == "No hat is left."


@pytest.mark.parametrize("command", [["stdio"], ["call", "search_actions"]], ids=" ".join)
def test_a_package_of_0_1_0_says_to_build_it_again(project, command):
    done = copied("release-0.1.0", project).run(*project.command(*command, name="library"))
    assert (done.returncode > 0, done.stdout) == (True, "")
    assert "codegen build" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("first_line", ["", "from actionspec.typed.classes import LazyModels\n"])
def test_a_package_of_0_2_0_says_to_build_it_again(project, first_line):
    server = copied("format-2", project).root / "generated/depot/server.py"
    server.write_text(first_line + server.read_text())
    done = project.run(*project.command("stdio", name="depot"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "codegen build" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.anyio
async def test_a_project_of_0_1_0_rebuilds_and_runs(project):
    rebuilt("release-0.1.0", project)
    create_server = project.module("library.server").create_server
    lend = {"kind": "lend", "id": 1, "until": "2026-01-01", "hint": "dropped"}
    async with Harness(create_server, caller=Caller("ada", {"staff"})) as host:
        book = {"id": 1, "title": "Maps", "shelf": "new", "due": "2026-01-01"}
        assert (await host.call("changeBook", lend)).value == book
        assert (await host.call("changeBook", lend | {"id": 2})).error["_tag"] == "NoBook"
        measured = await host.call("measure", {"query": {"words": list("abcd")}, "range": [1, 3]})
        assert measured.value == {"size": {"words": 2}, "settings": {"open": True}}
        failed = await host.call("measure", {"query": {"words": []}})
        assert failed.error == {"_tag": "UpstreamFailed", "message": "The catalogue is down."}
        assert (await host.call("search_actions")).value == {"can": ["measure"]}
        hours = await host.read_resource("library://hours")
        assert hours.result["contents"][0]["text"] == "Nine to five."
    async with Harness(create_server, caller=Caller("barred", {"staff"})) as host:
        assert (await host.call("changeBook", lend)).error["_tag"] == "Forbidden"


@pytest.mark.anyio
async def test_format_2_rebuilds_and_runs(project):
    rebuilt("format-2", project)
    create_server = project.module("depot.server").create_server
    options = {"caller": Caller("ada", {"send"}), "approve": True, "settings": {"token": "abc"}}
    async with Harness(create_server, **options) as host:
        sent = await host.call("send", {"parcel": {"grams": 7}, "pin": "1234", "key": "a"})
        assert sent.text == "Sent 7 g from north. Thanks."
        rules = await host.read_resource("depot://rules")
        assert rules.result["contents"][0]["text"] == "No liquids."


@pytest.mark.anyio
async def test_a_project_of_0_2_0_rebuilds_and_runs(project):
    rebuilt("release-0.2.0", project)
    create_server = project.module("clinic.server").create_server
    booking, visit = {"day": "2026-01-01", "people": 2, "key": "a"}, {"id": 1, "day": "2026-01-01"}
    with MockUpstream() as calendar:
        calendar.answer(["2026-12-25"])
        options = {"caller": Caller("ada", {"book"}), "settings": {"calendar_url": calendar.url}}
        async with Harness(create_server, approve=True, **options) as host:
            assert [(await host.call("book", booking)).value for _ in range(2)] == [visit] * 2
            full = await host.call("book", booking | {"key": "b"})
            assert full.error == {"_tag": "Unavailable", "message": "That day is full."}
            note = {"kind": "annotate", "id": 1, "note": None}
            assert (await host.call("change", note)).value == visit | {"note": None}
            assert (await host.call("change", note | {"id": 2})).error["_tag"] == "NoVisit"
            assert (await host.call("report")).text == "Visits at the front desk: 1"
            assert (await host.call("holidays")).value == ["2026-12-25"]
        assert calendar.requests[0].headers["x-desk"] == "front"


@pytest.mark.anyio
async def test_format_3_rebuilds_and_its_store_opens_whole(project, monkeypatch):
    """The store holds a key with its outcome, a rate's count, a task, and two open approvals."""
    rebuilt("format-3", project)
    monkeypatch.chdir(project.root)
    with closing(sqlite3.connect("fund.sqlite")) as db:
        db.executescript(Path("schema.sql").read_text())
    made = project.json("store/made.json")
    monkeypatch.setattr(time, "time", lambda: made["time"])
    server = project.server("fund", store="store/fund.store")
    ada = Caller("ada", claims={"org": "acme"})
    async with Harness(server, caller=ada) as host:
        assert (
            await host.call("pay", {"amount": "12.5", "key": "a"})
        ).text == "acme granted 12.50."
        ended = await host.call("wait_for_task", {"id": made["task"]})
        assert ended.text == "The books of acme balance."
        assert [request.caller for request in await server.approvals.waiting()] == ["ada"]
        approved = await retry(
            host, "grant", {"amount": "70", "key": "b"}, {"requestState": made["approval"]}
        )
        assert approved == "ok"
        assert (await host.call("grant", {"amount": "1", "key": "d"})).error[
            "_tag"
        ] == "RateLimited"
        assert (await host.call("list_grants")).value == {"ids": [{"id": 1}, {"id": 3}]}


def shape():
    """A line for each field of each part of a contract, with its type and its default."""
    whole = Contract.model_json_schema()
    for _, inner in descendants(whole):
        inner.pop("title", None)
    return [
        f"{name}.{key}{'' if key in model.get('required', ()) else '?'}: {json.dumps(field)}"
        for name, model in sorted({"Contract": whole, **whole["$defs"]}.items())
        for key, field in sorted(model["properties"].items())
    ]


def test_the_contract_has_the_shape_of_its_format():
    """An older release must refuse a contract with keys that it would not enforce.

    To change a released shape, raise FORMAT, and keep `shape()` and a project under its number.
    """
    assert shape() == (HERE / f"format-{FORMAT}/shape.txt").read_text().splitlines()


def test_a_newer_format_is_refused_with_what_to_do():
    with pytest.raises(ValueError, match="upgrade actionspec"):
        Contract.from_json(json.dumps({"format": FORMAT + 1}))
