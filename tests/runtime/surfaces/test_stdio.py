import asyncio
import json
import signal
import subprocess

import pytest
from actionspec.testing import REVISIONS, Spawned

from support.serving import notification, until

pytestmark = pytest.mark.anyio

NOISE = """
import atexit, ctypes, logging, os, subprocess, sys
print("unflushed", end="")
print("dunder", file=sys.__stdout__, end="")
logging.getLogger("mine").warning("logged")
os.write(1, b"descriptor")
ctypes.CDLL(None).printf(b"from C")
subprocess.run([sys.executable, "-c", "import sys; print('child', repr(sys.stdin.read()))"])
atexit.register(print, "at exit")
"""
WAITS = """
try:
    print("waiting", flush=True)
    await asyncio.sleep(600)
finally:
    print("handler cleaned up", flush=True)
"""


def spawn(lab, *flags, **options):
    return Spawned(lab.command("stdio", *flags), cwd=lab.root, **options)


async def logged(host, text):
    await until(lambda: text in host.stderr)


async def test_nothing_but_the_protocol_reaches_stdout(lab):
    async with spawn(lab, env={"LAB_IMPORT": NOISE}) as host:
        assert (await host.call("run", {"code": NOISE})).ok
    for noise in ("unflushed", "dunder", "logged", "descriptor", "from C", "child ''", "at exit"):
        assert host.stderr.count(noise) == 2


async def test_each_bad_line_gets_one_refusal_and_serving_goes_on(lab):
    long = b"x" * 200_000
    lines = [
        (b"{not json", None, -32700),
        (b"\xff\xfe", None, -32700),
        (b'{"jsonrpc":"2.0","id":"s","method":"x","params":{"a":"\\ud800"}}', "s", -32700),
        (b"[" * 900, None, -32700),
        (b"[]", None, -32600),
        (b'{"id":"m"}', "m", -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None, -32600),
        (b'{"id":"first","method":"x","params":{"id":7,"a":"%b"}}' % long, "first", -32600),
        (b'{"method":"x","params":{"a":"%b"},"id":"last"}' % long, "last", -32600),
        (b'{"method":"x","params":{"a":"%b","id":7}}' % long, None, -32600),
        (b'{"id":7,"result":{"a":"%b"}}' % long, None, -32600),
        (b'{"pad":"%b"}' % long, None, -32600),
    ]
    async with spawn(lab, "--max-request-bytes", 1000) as host:
        await host.write(b"\r\n\n".join(line for line, _, _ in lines) + b"\n")
        assert (await host.call("numbers")).value == [1, 2]
    assert [(n["id"], n["error"]["code"]) for n in host.notifications] == [
        line[1:] for line in lines
    ]
    assert "1000 bytes" in host.notifications[-1]["error"]["message"]


async def test_the_first_request_settles_the_kind_of_revision(lab):
    command = lab.command("stdio")
    for first, then, code in [
        (REVISIONS[0], REVISIONS[1], -32022),
        (REVISIONS[1], REVISIONS[0], -32600),
    ]:
        async with Spawned(command, cwd=lab.root, revision=first) as host:
            host.revision = then
            method = "initialize" if code == -32022 else "tools/list"
            assert (await host.request(method)).message["error"]["code"] == code
            host.revision = first
            assert (await host.call("nothing")).ok


async def test_the_default_limit_on_a_line_is_four_mebibytes(lab):
    async with spawn(lab) as host:
        assert (await host.call("search", {"text": "x" * (2**22 - 1000)})).ok
        assert "4194304 bytes" in (await host.call("x" * 2**22)).text
        assert (await host.call("nothing")).ok


@pytest.mark.parametrize("stop", ["stdin", signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
async def test_stopping_cancels_reads_runs_cleanup_and_exits_0(lab, stop):
    async with spawn(lab) as host:
        for action, code in [("run_in_thread", "time.sleep(600)"), ("user", WAITS)]:
            await host.send(
                host.message("tools/call", {"name": action, "arguments": {"code": code}})
            )
        await logged(host, "waiting")
        if stop != "stdin":
            host.process.send_signal(stop)
            await asyncio.wait_for(host.process.wait(), 30)
    assert host.stderr.index("handler cleaned up") < host.stderr.index("services closed")
    assert "Traceback" not in host.stderr


@pytest.mark.slow
def test_a_signal_ends_a_server_whose_host_has_stopped_reading(lab):
    arguments = {"code": "return 'x' * 2**22"}
    call = spawn(lab).message("tools/call", {"name": "run", "arguments": arguments})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(lab.command("stdio"), cwd=lab.root, **pipes) as server:
        server.stdin.write(json.dumps(call).encode() + b"\n")
        server.stdin.flush()
        assert server.stdout.read(1) == b"{"
        server.terminate()
        assert server.wait() == 0
        assert b"services closed" in server.stderr.read()


@pytest.mark.slow
async def test_a_thread_that_never_ends_does_not_keep_the_process(lab):
    async with spawn(lab) as host:
        await host.call("run", {"code": "threading.Thread(target=time.sleep, args=[600]).start()"})
    assert host.process.returncode == 0


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
async def test_a_cancelled_call_stops_and_a_thread_is_told(lab, revision):
    polls = "print('polling')\nwhile not ctx.cancelled: time.sleep(0.01)\nprint('thread told')"
    async with spawn(lab, revision=revision) as host:
        for action, code, started, ended in [
            ("run", WAITS, "waiting", "handler cleaned up"),
            ("run_in_thread", polls, "polling", "thread told"),
        ]:
            call = host.message("tools/call", {"name": action, "arguments": {"code": code}})
            await host.send(call)
            await logged(host, started)
            await host.send(notification("cancelled", requestId=call["id"]))
            await logged(host, ended)
    assert host.stderr.count("outcome=Cancelled") == 2


@pytest.mark.parametrize("sent", ["", "not json\n"])
def test_input_that_ends_before_any_request_is_a_clean_exit(lab, sent):
    done = lab.run(*lab.command("stdio"), input=sent)
    assert (done.returncode, done.stderr) == (0, "services open\nready: stdio\nservices closed\n")


def test_piped_requests_are_answered_before_the_exit(lab):
    call = spawn(lab).message("tools/call", {"name": "numbers"})
    done = lab.run(*lab.command("stdio"), input=json.dumps(call))
    assert json.loads(done.stdout)["result"]["structuredContent"] == [1, 2]
    assert done.stderr.splitlines()[:2] == ["services open", "ready: stdio"]


@pytest.mark.parametrize("command", [["stdio"], ["http", "--port", "0"], ["call", "nothing"]])
@pytest.mark.parametrize("when", ["LAB_IMPORT", "LAB_LIFESPAN"])
@pytest.mark.parametrize("code", ["raise KeyError('no database')", "sys.exit('no database')"])
@pytest.mark.slow
def test_a_failed_start_says_why_and_exits_1(lab, command, when, code):
    done = lab.run(*lab.command(*command), env={when: code})
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1].startswith("startup failed")
    assert "no database" in done.stderr.splitlines()[-1]
    assert "ready" not in done.stderr.replace("already", "").split("Traceback")[0]


def test_a_broken_handler_fails_at_startup_not_at_its_first_call(project):
    spec = "actions: {a: {description: A., caller: anyone, readOnly: true}}"
    project.build(spec, handlers={"a": "def misnamed(input, ctx): ..."})
    done = project.run(*project.command("stdio"))
    assert (done.returncode, "startup failed: AttributeError" in done.stderr) == (1, True)


STRAYS = [
    "async def stray(): raise KeyError('astray')\nasyncio.create_task(stray())",
    "async def stray(): sys.exit('astray')\nasyncio.create_task(stray())",
    "threading.Thread(target=lambda: {}['astray']).start()",
]


async def test_a_stray_error_is_logged_and_serving_goes_on(lab):
    async with spawn(lab) as host:
        for code in STRAYS:
            await host.call("run", {"code": code})
        for action in ("run", "run_in_thread"):
            assert (await host.call(action, {"code": "sys.exit(0)"})).error[
                "_tag"
            ] == "InternalError"
        assert (await host.call("nothing")).ok
    assert host.stderr.count("that nothing waits for") == len(STRAYS)


@pytest.mark.parametrize("code", STRAYS)
@pytest.mark.slow
async def test_a_flag_makes_a_stray_error_end_the_process(lab, code):
    async with spawn(lab, "--exit-on-stray-error", status=1) as host:
        await host.send(host.message("tools/call", {"name": "run", "arguments": {"code": code}}))
        await asyncio.wait_for(host.process.wait(), 30)
    assert "astray" in host.stderr
    assert "services closed" in host.stderr


async def test_the_host_entry_works_from_any_directory(lab, tmp_path):
    entry = json.loads(lab.run(*lab.command("config")).stdout)["mcpServers"]["lab"]
    (tmp_path / "generated/demo").mkdir(parents=True)
    (tmp_path / "generated/demo/__init__.py").write_text("raise SystemExit('an impostor')")
    async with Spawned([entry["command"], *entry["args"]], env=entry["env"], cwd=tmp_path) as host:
        assert (await host.call("nothing")).ok


async def test_flags_and_variables_choose_a_subset(lab):
    async with spawn(lab, "--read-only", env={"ACTIONSPEC_ACTION": "run text"}) as host:
        assert list(await host.list_tools()) == ["text"]
        assert (await host.call("run", {"code": "pass"})).message["error"]["code"] == -32602


TRACING = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
trace.set_tracer_provider(provider := TracerProvider())
exporter = export.ConsoleSpanExporter(formatter=lambda span: "SPAN " + span.to_json(None) + "\\n")
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
"""


async def test_a_call_leaves_one_log_line_and_one_span_without_values(lab):
    parent = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    async with spawn(lab, "--caller", "ada", env={"LAB_IMPORT": TRACING}) as host:
        await host.call("search", {"text": "SECRET"}, _meta=parent)
        await host.call("run", {"code": "raise KeyError('SECRET')"})
    lines = host.stderr.splitlines()
    calls = [line.partition("actionspec.calls ")[2] for line in lines if "actionspec.calls" in line]
    assert [line.rpartition(" ms=")[0] for line in calls] == [
        'action=search caller="ada" outcome=ok',
        'action=run caller="ada" outcome=InternalError',
    ]
    discover, search, run = (json.loads(line[5:]) for line in lines if line.startswith("SPAN"))
    assert discover["name"] == "server/discover"
    assert search["context"]["trace_id"] == "0x" + "a" * 32
    assert run["attributes"].items() >= {
        ("gen_ai.tool.name", "run"),
        ("enduser.id", "ada"),
        ("actionspec.outcome", "InternalError"),
    }
    assert "SECRET" not in json.dumps([search, run])


async def test_a_resource_has_one_span_and_not_the_sdks_as_well(project):
    action = (
        "{description: D., caller: anyone, readOnly: true, success: text, resource: 'demo://a'}"
    )
    project.build(
        f"actions: {{a: {action}}}", handlers={"a": "def a(input, ctx): return 'A'"}, hooks=TRACING
    )
    async with Spawned(project.command("stdio"), cwd=project.root) as host:
        await host.read_resource("demo://a")
    spans = [json.loads(line[5:]) for line in host.stderr.splitlines() if line.startswith("SPAN")]
    assert [span["name"] for span in spans] == ["server/discover", "resources/read"]
