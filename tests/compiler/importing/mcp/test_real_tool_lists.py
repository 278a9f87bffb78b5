"""348 real tools, from their servers' own answers to a running server of ours."""

import json
from collections import Counter

import pytest
import yaml
from actionspec.schema.validate import validator
from actionspec.schema.walk import descendants
from mcp import Client, StdioServerParameters

from actionspec_codegen.importing.mcp.convert import import_tools
from actionspec_codegen.spec import read_spec
from support.catalogues import SAVED, catalogue, catalogue_file, closed, judge
from support.project import Project
from support.values import Values

pytestmark = pytest.mark.slow

ROUNDS = 10


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("catalogues"))
    for name in SAVED:
        done = project.codegen("import", catalogue_file(name), "--out", f"specs/{name}.yaml")
        assert done.returncode == 0, done.stderr
    return project.build()


def test_every_tool_builds_into_code_that_passes_ruff_and_mypy(built):
    contracts = [built.json(f"generated/{name}/contract.json") for name in SAVED]
    assert sum(len(contract["actions"]) for contract in contracts) == 348
    assert built.complaints() == ""


@pytest.mark.anyio
@pytest.mark.parametrize("name", SAVED)
async def test_the_running_server_accepts_what_the_closed_original_accepts(built, name):
    tools = catalogue(name)
    program, *arguments = built.command("stdio", "--caller", "x", name=name)
    answers = Counter()
    async with Client(
        StdioServerParameters(command=program, args=arguments, cwd=built.root)
    ) as mcp:
        served = {tool.name: tool for tool in (await mcp.list_tools()).tools}
        assert served.keys() == {tool["name"] for tool in tools}
        for tool in tools:
            assert served[tool["name"]].description == tool["description"].strip()
            accepts = judge(closed(tool["inputSchema"]))
            tags = Counter()
            for value in Values(tool["inputSchema"], tool["name"]).mixed(ROUNDS):
                result = await mcp.call_tool(tool["name"], value)
                tag = json.loads(result.content[0].text)["_tag"]
                wanted = "Unimplemented" if accepts(value) else "InvalidInput"
                assert tag == wanted, (tool["name"], value)
                tags[tag] += 1
            assert len(tags) == 2, f"{tool['name']} was only ever answered {tags}"
            answers += tags
    print(name, dict(answers))


@pytest.mark.parametrize("name", ["dbt", "gitlab"])
def test_outputs_allow_what_the_closed_original_allows(built, name):
    verdicts = Counter()
    for tool in catalogue(name):
        ours = validator(built.json(f"generated/{name}/schemas/{tool['name']}.output.json"))
        accepts = judge(closed(tool["outputSchema"], root=False))
        for value in Values(tool["outputSchema"], tool["name"]).mixed(ROUNDS):
            assert ours.is_valid(value) == accepts(value), (tool["name"], value)
            verdicts[accepts(value)] += 1
    assert min(verdicts[True], verdicts[False]) > verdicts.total() / 4


@pytest.mark.parametrize("name", SAVED)
def test_importing_our_own_tools_changes_no_verdict(built, name):
    first = read_spec(name, {name: (built.root / f"specs/{name}.yaml").read_bytes()}).contract
    imported = import_tools([a.as_tool(n) for n, a in first.actions.items()], name=name)
    second = read_spec(name, {name: imported.text.encode()}).contract
    assert imported.notes == ()
    for action, before in first.actions.items():
        old, new = validator(before.input), validator(second.actions[action].input)
        for value in Values(before.input, action).mixed(ROUNDS):
            assert old.is_valid(value) == new.is_valid(value), (action, value)


def test_under_two_percent_of_fields_need_raw_json_schema(built):
    counts = Counter()
    for name in SAVED:
        spec = yaml.load((built.root / f"specs/{name}.yaml").read_bytes(), yaml.CSafeLoader)
        shapes = [
            a[key] for a in spec["actions"].values() for key in ("input", "success") if key in a
        ]
        for shape in shapes:
            counts += count_fields({"fields": shape} if isinstance(shape, dict) else shape)
        for definition in spec.get("types", {}).values():
            counts += count_fields(definition)
    print(f"{counts['raw']} of {counts.total()} fields: {counts['raw'] / counts.total():.2%}")
    assert 0 < counts["raw"] < 0.02 * counts.total()


def count_fields(definition, *, field=False):
    """A field is raw if its type is `schema:`, and so is every field inside a `schema:`."""
    keys = definition if isinstance(definition, dict) else {}
    counts = Counter(short=field)
    if "schema" in keys:
        inside = sum(len(s.get("properties", ())) for _, s in descendants(keys["schema"]))
        return Counter(raw=1 + inside)
    for inner in keys.get("fields", {}).values():
        counts += count_fields(inner, field=True)
    for inner in [keys.get("items"), keys.get("values"), *keys.get("union", ())]:
        counts += count_fields(inner) if inner else Counter()
    return counts
