"""`codegen dev`, as a person uses it."""

import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest

from support.project import BIN
from support.serving import served

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")]

SPEC = """
include: [../common.yaml]
actions:
  read: {description: R., caller: anyone, readOnly: true, input: {n: Number}, success: any}
  write: {description: W., caller: anyone, readOnly: false, success: any}
"""
READ = "import os\ndef read(input, ctx): return [{}, input.n, os.getpid()]\n"
WRITE = """
import os, sys, time

def write(input, ctx):
    print("writing", file=sys.stderr)
    while not os.path.exists("finish"):
        time.sleep(0.01)
    return "written"
"""


@pytest.fixture
def dev(project):
    project.write("common.yaml", "types: {Number: {type: integer, default: 1}}")
    project.build(SPEC, handlers={"read": READ.format(1), "write": WRITE})
    project.write(".env", "N=1")
    command = [BIN / "codegen", "dev", "specs", "--", "--port", 0, "--rest", "--env-file=.env"]
    with served(command, cwd=project.root) as dev:
        dev.wait_for(f"npx @modelcontextprotocol/inspector .*--server-url {dev.url}")
        yield dev


def read(dev, until):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            answer = httpx2.post(f"{dev.root}/api/read")
            if answer.is_success and answer.json()[:2] == until:
                return answer.json()[2]
        time.sleep(0.05)
    raise AssertionError(dev.log)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_edits_are_served_and_a_faulty_one_keeps_the_last_good_server(project, dev):
    project.write("generated/demo/handlers/read.py", READ.format(2))
    read(dev, [2, 1])
    project.write("common.yaml", "types: {Number: {type: integer, default: 5}}")
    pid = read(dev, [2, 5])
    assert dev.log.count("ready: ") <= 3
    hooks = (project.root / "generated/demo/hooks.py").read_text()

    def still_serves_after(error, edits):
        for path, text in edits.items():
            project.write(path, text)
        dev.wait_for(f"(?s){error}.*the last good server goes on")
        assert read(dev, [2, 5]) == pid

    # Each fault is made before the one before it is mended, so that no good server starts.
    handler, broken = (
        "generated/demo/handlers/read.py",
        hooks.replace("yield Services()", "yield 1 / 0"),
    )
    still_serves_after("unknown-type", {"specs/demo.yaml": SPEC.replace("Number", "Numbr")})
    still_serves_after("SyntaxError", {handler: "def read(", "specs/demo.yaml": SPEC})
    assert "importlib" not in dev.log and "supervisor.py" not in dev.log
    still_serves_after("ZeroDivision", {"generated/demo/hooks.py": broken, handler: READ.format(3)})
    project.write("generated/demo/hooks.py", hooks)
    last = read(dev, [3, 5])
    dev.process.send_signal(signal.SIGINT)
    assert dev.wait() == 0 and not is_alive(pid) and not is_alive(last)


def test_a_saved_dotenv_file_is_served(project, dev):
    project.write("generated/demo/handlers/read.py", READ.format("os.environ['N']"))
    read(dev, ["1", 1])
    project.write(".env", "N=2")
    read(dev, ["2", 1])


def test_a_start_that_hangs_holds_up_neither_the_next_edit_nor_the_end(project, dev):
    hooks = (project.root / "generated/demo/hooks.py").read_text()

    def hang(name, how):
        code = (
            f"import asyncio, os, sys, time; print('{name}', os.getpid(), file=sys.stderr); {how}"
        )
        project.write("generated/demo/hooks.py", hooks.replace("yield", f"{code}; yield"))
        dev.wait_for(rf"{name} \d+\n")
        return int(re.findall(rf"{name} (\d+)", dev.log)[-1])

    blocked = hang("blocked", "time.sleep(600)")
    waiting = hang("waiting", "await asyncio.sleep(600)")
    serving = read(dev, [1, 1])
    dev.process.send_signal(signal.SIGINT)
    assert dev.wait() == 0 and not any(map(is_alive, (blocked, waiting, serving)))


def test_a_write_in_flight_finishes_before_the_next_server_listens(project, dev):
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(httpx2.post, f"{dev.root}/api/write", timeout=60)
        dev.wait_for("writing")
        project.write("generated/demo/handlers/read.py", READ.format(2))
        with pytest.raises(httpx2.TransportError):
            for _ in range(1200):
                httpx2.get(f"{dev.root}/health")
                time.sleep(0.05)
        assert dev.log.count("ready: ") == 1
        project.write("finish", "")
        assert writing.result().json() == "written"
    read(dev, [2, 1])


def test_one_of_several_servers_must_be_named(project):
    for name in "ab":
        project.write(
            f"specs/{name}.yaml", SPEC.replace("include: [../common.yaml]", "types: {Number: any}")
        )
    done = project.codegen("dev", "specs")
    assert done.returncode == 2 and "--server: a, b" in done.stderr
