"""The options that curate an import, and the GETs that are not taken for plain reads."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from actionspec_codegen.commands import main
from actionspec_codegen.spec import load_specs
from support.descriptions import BEARER, TEXT, WHOLE, Result, answered, operation, record, ref

FLAG = {"type": "boolean"}
LARGE = record(**dict.fromkeys("abcdefgh", TEXT), password=TEXT | {"readOnly": True})
LONG = {"summary": "Find pets.", "description": "It is slow. Very slow."}
QUERY = record(q=TEXT | {"description": "What to find. Any word will do."})
API = {
    "openapi": "3.0.3",
    "security": [{"bearer": []}],
    "paths": {
        "/pets": {
            "get": operation("listPets", answer=record(pet=ref("Pet")), tags=["pets"]),
            "post": operation("addPet", body=ref("Pet"), answer=ref("Pet"), tags=["pets"]),
        },
        "/pets/search": {"post": operation("searchPets", body=QUERY, tags=["pets"], **LONG)},
        "/pets/{id}": {
            "put": operation("replacePet", answer=ref("Pet"), tags=["pets"]),
            "delete": operation("dropPet", tags=["pets"]),
        },
        "/owners": {
            "post": operation("addOwner", answer=ref("Owner"), tags=["owners"]),
            "get": operation("audit", security=[{"adminKey": []}], tags=["owners"]),
        },
    },
    "components": {
        "schemas": {"Pet": record(id=WHOLE, chip=TEXT), "Owner": record(pet=ref("Pet"))},
        "securitySchemes": {
            "bearer": BEARER,
            "adminKey": {"type": "apiKey", "in": "header", "name": "X-Admin"},
        },
    },
}
EVERY = {"listPets", "addPet", "searchPets", "replacePet", "dropPet", "addOwner", "audit"}
SPEC = Path("specs/zoo.yaml")


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("api.json", json.dumps(API))

    def run(*words, out=SPEC, status=0):
        arguments = ["import", "api.json", "--out", str(out), *words]
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return run


def contract():
    (spec,) = load_specs(Path("specs"))
    return spec.contract


def only_gained_lines(before, after):
    lines = iter(after.splitlines(keepends=True))
    return all(line in lines for line in before.splitlines(keepends=True))


def test_exclude_takes_from_what_the_other_filters_chose(run):
    run("--tag", "pets", "--exclude", "delete *", "--exclude", "*Pets")
    assert set(contract().actions) == {"addPet", "replacePet"}


@pytest.mark.parametrize(
    ("option", "glob", "message"),
    [
        ("--exclude", "dropPt", "did you mean dropPet?"),
        ("--exclude", "*", "leaves no operation"),
        ("--read-only", "search", "did you mean 'search*'?"),
    ],
)
def test_a_glob_that_cannot_be_meant_writes_nothing(run, option, glob, message):
    assert message in run(option, glob, status=1).stderr
    assert not SPEC.exists()


def test_read_only_marks_a_post_and_never_a_delete(run):
    done = run("--read-only", "/pets/*")
    actions = contract().actions
    assert (actions["searchPets"].read_only, actions["searchPets"].approval) == (True, "never")
    assert (actions["dropPet"].read_only, actions["dropPet"].approval) == (False, "always")
    assert "dropPet: matches --read-only, but a DELETE is a write" in done.stderr


def test_brief_keeps_first_sentences(run):
    run("--brief")
    search = contract().actions["searchPets"]
    assert search.description == "Find pets."
    assert search.input["properties"]["q"]["description"] == "What to find."


def test_open_opens_answers_at_every_depth_and_no_input(run):
    run("--open")
    action = contract().actions["listPets"]
    assert '"additionalProperties": false' not in json.dumps(action.output)
    assert action.input["additionalProperties"] is False


def taking(name, schema):
    return {"parameters": [{"in": "query", "name": name, "schema": schema}]}


@pytest.mark.parametrize(
    ("path", "keys", "access"),
    [
        ("/pods/{name}/exec", {"operationId": "connectGetPodExec"}, "write"),
        (
            "/pods/{name}/proxy",
            {"operationId": "getProxy", "x-kubernetes-action": "connect"},
            "write",
        ),
        ("/roles/{id}/generate-credentials", {}, "write"),
        ("/roles/{id}", {"operationId": "roles_rotate", "summary": "Returns a role"}, "write"),
        ("/cart", {"operationId": "getOrCreateCart"}, "write"),
        ("/watch/replicasets", {"operationId": "watchAppsReplicaSet"}, "read"),
        ("/clusters/{id}/kubeconfig", {"operationId": "getKubeconfig"}, "ask"),
        ("/secrets/{name}", {"answer": record(name=TEXT, data={"type": "object"})}, "ask"),
        ("/session", {"answer": record(access_token=TEXT, expires=WHOLE)}, "ask"),
        ("/views.open", {"operationId": "views_open"}, "write"),
        ("/users/{id}", {"answer": record(user=LARGE)}, "ask"),
        ("/secrets", {"answer": record(name=TEXT, created=TEXT)}, "read"),
        ("/users", {"answer": record(next_page_token=TEXT, has_password=FLAG)}, "read"),
        ("/blocks", taking("include_secrets", FLAG), "ask"),
        ("/blocks", taking("showApiKeys", TEXT), "ask"),
        ("/blocks", taking("with_secret_data", FLAG), "ask"),
        ("/blocks", taking("WithDecryption", FLAG), "ask"),
        ("/blocks", taking("reveal", {"anyOf": [FLAG, {"type": "null"}]}), "ask"),
        ("/blocks", taking("mask_passwords", FLAG), "ask"),
        ("/blocks", taking("expand", {"type": "array", "items": {"enum": ["credentials"]}}), "ask"),
        ("/blocks", taking("include_archived", FLAG), "read"),
        ("/blocks", taking("has_password", FLAG), "read"),
        ("/blocks", taking("readMask", TEXT), "read"),
        ("/blocks", taking("secret_type", {"enum": ["password"]}), "read"),
    ],
)
def test_a_doubtful_get_asks_and_a_note_says_so(path, keys, access):
    result = Result({path: {"get": operation(**keys)}})
    ((name, action),) = result.contract.actions.items()
    assert (action.read_only, action.approval == "always") == (access != "write", access != "read")
    assert [note.partition(":")[0] for note in result.notes] == [name] * (access != "read")
    (trusted,) = Result(
        {path: {"get": operation(**keys)}}, choices={"read_only": ["*"]}
    ).actions.values()
    assert trusted["readOnly"] and "approval" not in trusted


def test_read_only_names_a_post_that_can_be_asked_for_secrets():
    paths = {"/blocks/filter": {"post": operation("blocks", body=record(include_secrets=FLAG))}}
    result = Result(paths, choices={"read_only": ["*/filter"]})
    assert result.notes == ("blocks: may hand out a credential, but matches --read-only",)


@pytest.mark.parametrize("word", ["用户", "заказ", "주문"])
def test_a_name_in_another_script_is_written_in_latin_letters(word):
    result = answered(ref(word), schemas={word: record(a=TEXT)})
    (action,) = Result({"/a": {"get": operation(f"{word}_{word}")}}).actions
    (name,) = result.types
    assert name.lower() in ("yonghu", "zakaz", "jumun")
    assert action.lower() == f"{name}_{name}".lower()


@pytest.mark.parametrize("out", ["specs/zoo.yaml", "specs/zoo/"])
def test_add_gives_the_actions_of_a_whole_import(run, out):
    run(out=out)
    whole = contract()
    run("--force", "--only", "listPets", "--only", "dropPet", out=out)
    before = {file: file.read_text() for file in Path("specs").rglob("*.yaml")}
    assert "Added 5 actions" in run("--add", out=out).stdout
    assert (contract().actions, contract().upstreams) == (whole.actions, whole.upstreams)
    assert all(only_gained_lines(text, file.read_text()) for file, text in before.items())
    assert "has all these operations already" in run("--add", out=out).stdout


@pytest.mark.parametrize(("first", "then"), [("listPets", "addPet"), ("addPet", "listPets")])
def test_add_shares_a_type_that_is_a_success_on_one_side_only(run, first, then):
    run("--only", first)
    assert "Pet2" not in run("--add", "--only", then).output + SPEC.read_text()


def test_brief_keeps_the_start_of_a_long_sentence_that_has_no_spaces():
    text = "获取用户信息" * 40
    paths = {"/a": {"get": operation("a", description=text)}}
    assert Result(paths, choices={"brief": True}).actions["a"]["description"] == text[:200] + "…"


def test_brief_passes_over_a_summary_that_only_repeats_the_name():
    said = {"summary": "List Pets", "description": "List the pets that are awake. It is slow."}
    paths = {"/pets": {"get": operation("list_pets_pets_get", **said)}}
    [action] = Result(paths, choices={"brief": True}).actions.values()
    assert action["description"] == "List the pets that are awake."


def test_add_does_not_ask_again_how_to_sign_in(run, project):
    paths = {f"/{name}": {"get": operation(name)} for name in "ab"}
    project.write("api.json", json.dumps({"openapi": "3.0.3", "paths": paths}))
    run("--only", "a", "--security", "bearer")
    assert "--security" not in run("--add").output


def edited(text):
    text = text.replace("  listPets:", "  # Ours.\n  my_pets:").replace("      chip?: string\n", "")
    text = text.replace("&write\n  caller: authenticated", "&write\n  caller: {scopes: [keeper]}")
    return text.replace("upstream: zoo", "upstream: mine").replace("\n  zoo:", "\n  mine:")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: (text.rstrip() + "\n\n# The end.\n").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n  ", "\n    ").encode(),
    ],
)
def test_add_keeps_every_edit(run, saved):
    run("--only", "listPets", "--only", "dropPet")
    SPEC.write_bytes(before := saved(edited(SPEC.read_text())))
    old = contract().actions
    done = run("--add")
    new = contract().actions
    assert only_gained_lines(before, SPEC.read_bytes())
    assert (b"\r\n" in before) == (
        SPEC.read_bytes().count(b"\r\n") == SPEC.read_bytes().count(b"\n")
    )
    assert set(new) == EVERY - {"listPets"} | {"my_pets"}
    assert {name: new[name] for name in old} == old
    assert (new["addPet"].scopes, new["addPet"].http.upstream) == (("keeper",), "mine")
    assert "chip" in new["addOwner"].output["properties"]["pet"]["properties"]
    assert "the spec's Pet is not the document's, so new actions use Pet2" in done.stderr


def test_add_names_what_would_need_a_change_to_the_spec(run):
    run("--only", "listPets")
    SPEC.write_text(SPEC.read_text().replace("      upstream: zoo\n", ""))
    assert "audit (GET /owners): left out: it needs a second upstream" in run("--add").stderr
    assert set(contract().actions) == EVERY - {"audit"}


def test_add_writes_nothing_unless_there_is_a_spec_that_builds(run):
    assert "holds no spec to add to" in run("--add", status=1).stderr
    run("--only", "listPets")
    SPEC.write_text(broken := SPEC.read_text().replace("readOnly", "redOnly"))
    assert "specs/zoo.yaml:" in run("--add", status=1).stderr
    assert "either --add or --force" in run("--add", "--force", status=2).stderr
    assert SPEC.read_text() == broken
