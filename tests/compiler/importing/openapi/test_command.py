"""`codegen import` on API descriptions: their files, the filters, and what is written."""

import json
import os
import random
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from actionspec_codegen.commands import main
from actionspec_codegen.importing.openapi.convert import Choices, draft_from_description
from actionspec_codegen.sources.descriptions import Description
from actionspec_codegen.sources.errors import SourceError
from actionspec_codegen.spec import load_specs
from support.needs import ROOT
from support.project import BIN
from support.upstream import MockUpstream

SHOP = Path(__file__).with_name("shop.openapi.yaml").read_text("utf-8")
TAGGED = """
openapi: 3.1.0
paths:
  /v1/pets: {get: {operationId: pets/list, tags: [Pet Store]}, post: {operationId: pets/add, tags: [Pet Store]}}
  /v1/types: {delete: {operationId: dropTypes}}
  /v1/users/{id}: {get: {operationId: getUser}}
"""


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("api.yaml", TAGGED)
    return lambda *words: CliRunner().invoke(main, ["import", *words], catch_exceptions=False)


def actions(path="specs"):
    (spec,) = load_specs(Path(path))
    return spec.contract.actions


def test_the_spec_is_the_same_however_the_document_was_saved(project, run):
    as_json = json.dumps(yaml.safe_load(SHOP), indent="\t")
    forms = [
        SHOP.encode(),
        SHOP.replace("\n", "\r\n").encode("utf-8-sig"),
        as_json.encode("utf-16"),
    ]
    specs = set()
    for data in forms:
        project.write("saved", data)
        assert run("saved", "--out", "specs/shop.yaml", "--force").exit_code == 0
        specs.add(Path("specs/shop.yaml").read_text("utf-8"))
    (spec,) = specs
    assert spec.startswith("# yaml-language-server: $schema=spec.schema.json\n")
    assert project.json("specs/spec.schema.json")["title"] == "Actionspec"


def test_yaml_is_read_as_version_1_2(project, run):
    parameter = "{name: on, in: query, schema: {type: string, enum: [NO, 12:30, 2026-01-01]}}"
    project.write(
        "api.yaml", f"swagger: 2.0\npaths: {{/a: {{get: {{parameters: [{parameter}]}}}}}}"
    )
    run("api.yaml", "--out", "specs/a.yaml")
    assert actions()["get_a"].input["properties"]["on"]["enum"] == ["NO", "12:30", "2026-01-01"]


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        (["--only", "pets/*"], {"pets_list", "pets_add"}),
        (["--only", "get /v1/*"], {"pets_list", "getUser"}),
        (["--only", "GET /v1/users/{id}", "--only", "drop*"], {"getUser", "dropTypes"}),
        (["--tag", "pet store", "--only", "getUser"], {"pets_list", "pets_add", "getUser"}),
    ],
)
def test_filters_choose_operations(run, filters, names):
    assert run("api.yaml", "--out", "specs/a.yaml", *filters).exit_code == 0
    assert set(actions()) == names


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        (
            TAGGED,
            ["--only", "getUser", "--only", "getUsr"],
            "getUsr matches no operation; did you mean getUser?",
        ),
        (TAGGED, ["--only", "getU"], "did you mean 'getU*'?"),
        (TAGGED, ["--only", "getUser,addPet"], "repeat the option for each value"),
        (TAGGED, ["--tag", "billing"], "--tag billing matches no operation; there are Pet Store"),
        ("services: {web: {image: nginx}}", [], "is not an API description"),
        ("<!DOCTYPE html><html></html>", [], "is not an API description"),
        ("openapi: 3.0.0\n  paths: [", [], "is not JSON or YAML: mapping values are not allowed"),
        ("swagger: '1.2'", [], "only Swagger 2.0 and OpenAPI 3.0 to 3.2"),
        ("openapi: 3.1.0\nwebhooks: {}", [], "describes no operations"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: a.yaml}}", [], "there is no file a.yaml"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            [],
            "aliases stand for more than",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_gives_no_spec_is_one_line_and_writes_nothing(project, run, text, flags, said):
    project.write("api.yaml", text)
    done = run("api.yaml", "--out", "specs/a/", *flags)
    assert (done.exit_code, done.stderr.count("\n")) == (1, 1)
    assert said in done.stderr
    assert not Path("specs").exists()


def test_references_reach_files_under_the_documents_folder_and_nothing_else(project, run):
    project.write("private.yaml", "{type: string, description: PRIVATE}")
    project.write(
        "api/models/pet.yaml", "properties: {id: {$ref: '../shared.yaml#/id'}, pal: {$ref: '#'}}"
    )
    project.write("api/shared.yaml", "id: {type: integer}")
    Path("api/link.yaml").symlink_to(project.root / "private.yaml")
    with MockUpstream() as site:
        places = {"pet": "../models/pet.yaml", "up": "../../private.yaml", "link": "../link.yaml"}
        places |= {"url": f"{site.url}/pet.yaml", "absolute": str(project.root / "private.yaml")}
        schema = {"properties": {name: {"$ref": place} for name, place in places.items()}}
        body = {"content": {"application/json": {"schema": schema}}}
        project.write("api/paths/add.json", json.dumps({"operationId": "add", "requestBody": body}))
        project.write(
            "api/main.yaml", "openapi: 3.0.0\npaths: {/a: {post: {$ref: paths/add.json}}}"
        )
        done = run("api/main.yaml", "--out", "specs/a.yaml", "--security", "bearer")
    assert site.requests == []
    spec = yaml.safe_load(Path("specs/a.yaml").read_bytes())
    assert spec["types"] == {"Id": "integer", "Pet": {"fields": {"id?": "Id", "pal?": "Pet"}}}
    unread = {f"{name}?": "any" for name in ("up", "link", "url", "absolute")}
    assert spec["actions"]["add"]["input"] == {"pet?": "Pet"} | unread
    assert done.stderr.count("outside the document's folder") == 3
    assert "nothing is fetched" in done.stderr


def test_a_folder_gets_a_file_for_each_tag_or_path_and_the_same_contract(project, run):
    run("api.yaml", "--out", "one/a.yaml")
    assert run("api.yaml", "--out", "specs/a/").exit_code == 0
    files = {file.name for file in Path("specs/a").iterdir()}
    assert files == {"server.yaml", "pet_store.yaml", "types_actions.yaml", "users.yaml"}
    assert actions() == actions("one")


@pytest.mark.parametrize("out", ["specs/my shop.yaml", "specs/my-shop/", "my_shop/"])
def test_the_commands_that_it_prints_lead_to_a_server_that_calls_the_api(project, run, out):
    project.write("api.yaml", SHOP)
    *building, serving = run("api.yaml", "--out", out).stdout.splitlines()[2:]
    with MockUpstream() as api:
        calling = serving.replace("stdio", "call").replace("https://shop.example/v1", api.url)
        script = "\n".join([*building, f"{calling} get_user --name ada"]).replace("...", "ours")
        done = project.run("sh", "-ec", script, env={"PATH": f"{BIN}:{os.defpath}"})
    assert done.returncode == 0, done.stderr
    assert [sent.headers["authorization"] for sent in api.requests] == ["Bearer ours"]


def test_a_path_without_a_method_matches_every_method(project, run):
    project.write("api.yaml", SHOP)
    run("api.yaml", "--out", "specs/a.yaml", "--only", "/users/*")
    assert set(actions()) == {"rename", "get_user", "edit_user"}


def test_the_last_lines_explain_each_setting(project, run):
    project.write("api.yaml", SHOP.replace("https://shop.example/v1", "/api/v1"))
    said = run("api.yaml", "--out", "specs/a.yaml").stdout
    assert "  # A bearer token for the API.\n  export A_TOKEN=...\n" in said
    assert "  # Where the API is. It ends in /api/v1.\n  python -m" in said


def test_even_force_does_not_overwrite_the_document(run):
    before = Path("api.yaml").read_bytes()
    assert run("api.yaml", "--out", "./api.yaml", "--force").exit_code == 2
    assert Path("api.yaml").read_bytes() == before


def test_force_replaces_an_earlier_import_in_a_folder_and_keeps_other_files(project, run):
    run("api.yaml", "--out", "specs/a/")
    project.write(
        "specs/a/mine.yaml", "actions: {mine: {description: A., caller: anyone, readOnly: true}}"
    )
    assert run("api.yaml", "--out", "specs/a/", "--only", "getUser").exit_code == 1
    assert len(actions()) == 5
    assert run("api.yaml", "--out", "specs/a/", "--only", "getUser", "--force").exit_code == 0
    assert set(actions()) == {"getUser", "mine"}


def test_a_damaged_document_gives_a_spec_or_a_message_and_never_a_crash():
    def slots(value):
        keys = (
            range(len(value))
            if isinstance(value, list)
            else value
            if isinstance(value, dict)
            else ()
        )
        return [slot for key in keys for slot in [(value, key), *slots(value[key])]]

    shop = json.dumps(yaml.load(SHOP, yaml.CSafeLoader))
    junk = [None, True, 1.5, "", "{a}", [], [None], [[]], {}, {"$ref": "#/paths"}, {"$ref": 1}]
    imported = 0
    for seed in range(40):
        draw, document = random.Random(seed), json.loads(shop)
        for holder, key in draw.sample(slots(document)[1:], 12):
            holder[key] = json.loads(json.dumps(draw.choice(junk)))
        try:
            draft_from_description(Description(document, "a", None), "a", Choices()).finish("a")
            imported += 1
        except SourceError:
            pass
    assert imported > 30


def test_the_action_in_the_manual_is_what_the_command_writes(run):
    page = (ROOT / "docs/openapi.md").read_text("utf-8")
    anchor, action = (
        page.partition("# specs/issues.yaml\n")[2].partition("```")[0].split("actions:\n")
    )
    run(str(ROOT / "generated/tracker/openapi.json"), "--out", "issues.yaml")
    written = Path("issues.yaml").read_text("utf-8")
    assert anchor in written and action in written
