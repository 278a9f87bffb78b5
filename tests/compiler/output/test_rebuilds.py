import os
import signal
import subprocess

import pytest

from support.needs import ROOT
from support.project import BIN

SPEC = """
actions:
  first:
    description: First.
    caller: anyone
    readOnly: true
    input: {a: string}
    success: {b: string}
"""
SECOND = "  second: {description: Second., caller: anyone, readOnly: true, success: string}\n"


def snapshot(folder, of=lambda path: path.read_bytes()):
    return {p.relative_to(folder).as_posix(): of(p) for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def package(project):
    project.build(SPEC + SECOND)
    return project.root / "generated/demo"


@pytest.mark.slow
def test_the_same_specs_give_the_same_bytes_whatever_the_hash_seed_and_folder(project):
    for seed in ("1", "2"):
        done = project.codegen("build", ROOT / "specs", "--out", seed, env={"PYTHONHASHSEED": seed})
        assert done.returncode == 0, done.stderr
    assert snapshot(project.root / "1") == snapshot(project.root / "2")


def test_only_what_changed_is_touched_and_the_users_files_never(project, package):
    for name in ("handlers/first.py", "hooks.py"):
        (package / name).write_bytes(b"# mine\r\n")
    before = snapshot(package, lambda path: (path.stat().st_ino, path.stat().st_mtime_ns))
    project.build(SPEC.replace("{a: string}", "{a: string, c: integer}") + SECOND)
    after = snapshot(package, lambda path: (path.stat().st_ino, path.stat().st_mtime_ns))
    assert {name for name in after if after[name] != before[name]} == {
        *("README.md", "client.py", "contract.json", "models.py", "openapi.json", "server.py"),
        "schemas/first.input.json",
    }
    assert (package / "handlers/first.py").read_bytes() == b"# mine\r\n"


def test_a_removed_action_loses_its_schemas_and_its_handler_is_reported(project, package):
    project.write("generated/demo/handlers/queries.py", "def find(): ...")
    project.write("specs/demo.yaml", SPEC)
    done = project.codegen("build", "specs")
    assert done.returncode == 0
    assert "handlers/second.py" in done.stderr
    assert "queries.py" not in done.stderr
    assert (package / "handlers/second.py").exists()
    assert not list(package.glob("schemas/second*"))


def test_a_removed_server_keeps_only_the_users_files(project, package):
    (project.root / "specs/demo.yaml").rename(project.root / "specs/other.yaml")
    assert project.codegen("build", "specs/other.yaml").returncode == 0
    assert (package / "contract.json").exists()
    assert project.codegen("build", "specs").returncode == 0
    handlers = {f"handlers/{name}.py" for name in ("__init__", "first", "second")}
    assert set(snapshot(package)) == {"hooks.py", *handlers}


def test_building_one_servers_folder_does_not_remove_the_others(project, package):
    project.write("specs/shop/orders.yaml", SPEC)
    before = snapshot(project.build().root / "generated")
    done = project.codegen("build", "specs/shop")
    assert (done.returncode, "the folder above" in done.stderr) == (2, True)
    assert snapshot(project.root / "generated") == before


def test_a_file_that_no_build_wrote_stops_the_build(project):
    project.write("specs/demo.yaml", SPEC)
    project.write("generated/demo/models.py", "mine = 1")
    done = project.codegen("build", "specs")
    assert (done.returncode, "generated/demo/models.py" in done.stderr) == (1, True)
    assert snapshot(project.root / "generated") == {"demo/models.py": b"mine = 1"}


def test_a_tampered_list_cannot_remove_the_users_files(project, package):
    victim = project.write("victim.py", "")
    with (package / ".generated").open("a") as listed:
        listed.write(f"hooks.py\nhandlers/first.py\n../../victim.py\n{victim}\n")
    project.build()
    assert all(p.exists() for p in (victim, package / "hooks.py", package / "handlers/first.py"))


def test_check_names_changed_missing_and_leftover_files_and_writes_nothing(project, package):
    assert project.codegen("build", "specs", "--check").returncode == 0
    project.write("specs/demo.yaml", SPEC)
    (package / "context.py").write_text("# edited")
    (package / "schemas/first.input.json").unlink()
    (package / "schemas/stray.input.json").write_text("{}")
    before = snapshot(package)
    done = project.codegen("build", "specs", "--check")
    assert done.returncode == 1
    for line in (
        "changed: generated/demo/context.py",
        "missing: generated/demo/schemas/first.input.json",
        "leftover: generated/demo/schemas/second.output.json",
        "leftover: generated/demo/schemas/stray.input.json",
    ):
        assert line in done.stdout
    assert snapshot(package) == before


def test_a_checkout_with_crlf_is_up_to_date(project, package):
    for name, data in snapshot(package).items():
        (package / name).write_bytes(data.replace(b"\n", b"\r\n"))
    assert project.codegen("build", "specs", "--check").returncode == 0


def test_one_broken_spec_leaves_every_package_as_it_was(project, package):
    before = snapshot(project.root / "generated")
    project.write("specs/demo.yaml", SPEC)
    project.write("specs/zebra.yaml", "actions: {a: }")
    assert project.codegen("build", "specs").returncode == 1
    assert snapshot(project.root / "generated") == before


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("moves", range(9))
def test_a_build_stopped_at_any_file_leaves_the_last_good_output(
    project, package, monkeypatch, stop, moves
):
    before, replace, countdown = snapshot(project.root / "generated"), os.replace, [moves]

    def failing(source, target):
        replace(source, target)
        countdown[0] -= 1
        if countdown[0] == -1:
            raise stop

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(stop):
        project.build(SPEC + SECOND.replace("second", "third"))
    assert snapshot(project.root / "generated") == before


def test_a_stopped_build_takes_a_new_package_away_again(project, package, monkeypatch):
    def stop(source, target):
        if source.endswith(".new"):
            raise KeyboardInterrupt

    before = snapshot(package.parent)
    project.write("specs/another.yaml", SPEC)
    monkeypatch.setattr(os, "replace", stop)
    with pytest.raises(KeyboardInterrupt):
        project.build(SPEC.replace("First.", "One.") + SECOND)
    assert (os.listdir(package.parent), snapshot(package.parent)) == (["demo"], before)


def test_watch_builds_again_after_an_error_is_fixed(project):
    project.write("specs/demo.yaml", SPEC.replace("{a: string}", "{a: strnig}"))
    command = [BIN / "codegen", "build", "specs", "--watch"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=project.root, **pipes) as watcher:
        try:
            assert any("unknown-type" in line for line in watcher.stdout)
            project.write("specs/demo.yaml", SPEC)
            assert any("added" in line for line in watcher.stdout)
        finally:
            watcher.send_signal(signal.SIGTERM)
    assert project.json("generated/demo/schemas/first.input.json")["required"] == ["a"]


@pytest.mark.slow
def test_init_writes_a_spec_that_builds_and_never_overwrites(project):
    assert project.codegen("init", "my-app").returncode == 0
    starter = (project.root / "specs/my-app.yaml").read_text()
    assert starter.startswith("# yaml-language-server: $schema=spec.schema.json")
    assert (project.root / "specs/spec.schema.json").read_text() == project.codegen("schema").stdout
    assert project.codegen("build", "specs").stdout.startswith("generated/my_app: ")
    assert project.codegen("init", "my-app").returncode == 1
    assert project.codegen("init", "../up").returncode == 2


def test_help_imports_no_heavy_library(project):
    done = project.codegen("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"pydantic", "yaml", "jinja2", "mcp", "jsonschema_rs", "actionspec"}
