"""Reading the tools of a running server."""

import json
import queue
import shlex
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from actionspec_codegen.sources.errors import SourceError
from actionspec_codegen.sources.live import fetch_listing
from support.serving import served
from support.upstream import MockUpstream

# What the SDK's models would refuse or trim: no schema, a strange root, nulls, unknown keys.
TOOLS = [
    {"name": "a", "inputSchema": {"type": "object", "properties": {"x": {"default": None}}}},
    {"name": "b", "annotations": {"own": 1}, "_meta": {"k": None}, "own": [None]},
    {"name": "c", "inputSchema": {"anyOf": [{"const": None}]}},
]

ANSWER = """
def answer(request, revision, tools, loop=False):
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] == "initialize":
        about = {"serverInfo": {"name": "old", "version": "1.2"}, "instructions": "Start with a."}
        about["capabilities"] = {"tools": {}, "prompts": {}}
        return reply | {"result": about | {"protocolVersion": revision}}
    if request["method"] != "tools/list":
        return reply | {"error": {"code": -32601, "message": "Method not found"}}
    # The cursor of the second page is the empty string.
    cursors = [None, "", "last", ""]
    page = cursors.index(request.get("params", {}).get("cursor"))
    more = {"nextCursor": cursors[page + 1]} if loop or page + 1 < len(tools) else {}
    return reply | {"result": {"tools": [tools[page]]} | more}
"""


def python(project, source):
    return shlex.join([sys.executable, str(project.write("server.py", source))])


def old_server(project, revision, *, loop=False):
    return python(
        project,
        f"import json, sys\n{ANSWER}\nprint('Listening!', flush=True)\n"
        "for request in map(json.loads, sys.stdin):\n"
        "    if 'id' in request:\n"
        f"        reply = answer(request, {revision!r}, {TOOLS!r}, {loop})\n"
        "        print(json.dumps(reply), flush=True)\n",
    )


@pytest.fixture
def site(project, monkeypatch):
    """A server that wants the token `secret`, at /mcp, and in the oldest way at /sse."""
    monkeypatch.delenv("ACTIONSPEC_TOKEN", raising=False)
    project.write("generated/old.py", ANSWER)
    answer = project.module("old").answer
    events = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, kind="text/plain", body=""):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            if self.path != "/sse":
                return self.reply(405)
            self.reply(200, "text/event-stream", "event: endpoint\ndata: /messages\n\n")
            for event in iter(events.get, None):
                self.wfile.write(f"event: message\ndata: {event}\n\n".encode())

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != "Bearer secret":
                return self.reply(401)
            if self.path not in ("/mcp", "/messages"):
                return self.reply(404)
            if "id" in request and self.path == "/mcp":
                body = json.dumps(answer(request, "2025-06-18", TOOLS))
                return self.reply(200, "application/json", body)
            if "id" in request:
                events.put(json.dumps(answer(request, "2024-11-05", TOOLS)))
            return self.reply(202)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        events.put(None)
        server.shutdown()


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_every_page_arrives_as_it_was_sent(project, revision):
    assert fetch_listing(command=old_server(project, revision)).tools == TOOLS


def test_a_generated_server_gives_the_tools_of_its_contract(project, monkeypatch):
    project.build("""
        actions:
          greet:
            description: Greet.
            caller: anyone
            readOnly: true
            input:
              name: {type: string | null, default: null}
            success:
              text: string
        """)
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("ACTIONSPEC_TOKEN", raising=False)
    tools = [project.server().contract.actions["greet"].as_tool("greet")]
    assert fetch_listing(command=shlex.join(project.command("stdio"))).tools == tools
    with served(project.command("http", "--port", "0"), cwd=project.root) as server:
        assert fetch_listing(url=server.url).tools == tools


def test_an_import_keeps_what_the_server_says_of_itself_and_notes_the_rest(project):
    done = project.codegen(
        "import", "--command", old_server(project, "2025-06-18"), "--out", "a.yml"
    )
    assert done.returncode == 0
    assert "Wrote 3 actions" in done.stdout
    assert all(line.startswith("note: ") for line in done.stderr.splitlines())
    assert "capabilities/prompts: left behind" in done.stderr
    text = (project.root / "a.yml").read_text("utf-8")
    assert text.startswith("# yaml-language-server: $schema=spec.schema.json\n")
    assert project.json("spec.schema.json")["properties"]["actions"]
    about = {"name": "old", "version": "1.2", "instructions": "Start with a."}
    assert yaml.safe_load(text)["server"] == about


def test_pages_that_loop_are_refused(project):
    with pytest.raises(SourceError, match="cursors loop"):
        fetch_listing(command=old_server(project, "2025-06-18", loop=True))


def test_a_server_that_dies_is_quoted_and_had_the_environment(project, monkeypatch):
    monkeypatch.setenv("REASON", "no key")
    command = python(project, "import os, sys\nsys.exit('fatal:\\n' + os.environ['REASON'])")
    with pytest.raises(SourceError, match=r"stopped before it listed.*fatal: no key$"):
        fetch_listing(command=command)


def test_a_silent_server_times_out(project):
    with pytest.raises(SourceError, match=r"within 0\.3 seconds"):
        fetch_listing(command=python(project, "import sys\nsys.stdin.read()"), timeout=0.3)


@pytest.mark.parametrize(
    ("command", "said"), [("./absent", "cannot start"), (" ", "empty"), ("a 'b", "quotation")]
)
def test_a_command_that_cannot_run_says_why(command, said):
    with pytest.raises(SourceError, match=said):
        fetch_listing(command=command)


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_url_is_read_with_the_token(site, monkeypatch, path):
    monkeypatch.setenv("ACTIONSPEC_TOKEN", "secret\n")
    assert fetch_listing(url=site + path).tools == TOOLS


def test_a_token_for_this_machine_does_not_pass_the_environments_proxy(site, monkeypatch):
    with MockUpstream() as proxy:
        for key, value in {"ACTIONSPEC_TOKEN": "secret", "http_proxy": proxy.url}.items():
            monkeypatch.setenv(key, value)
        for key in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(key, raising=False)
        assert fetch_listing(url=f"{site}/mcp").tools == TOOLS
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("token", "path", "said"),
    [
        ("", "/mcp", "401 Unauthorized; put a bearer token in ACTIONSPEC_TOKEN"),
        ("hidden", "/mcp?key=hidden", "401 Unauthorized to the token in ACTIONSPEC_TOKEN"),
        ("Bearer hidden", "/mcp", "the token alone"),
        ("secret", "/elsewhere", "404 Not Found"),
    ],
)
def test_a_refusal_is_explained_and_shows_no_secret(site, monkeypatch, token, path, said):
    monkeypatch.setenv("ACTIONSPEC_TOKEN", token)
    with pytest.raises(SourceError, match=said) as raised:
        fetch_listing(url=site + path)
    assert "hidden" not in str(raised.value)


def test_a_port_where_nothing_listens_cannot_be_reached():
    with socket.socket() as held, pytest.raises(SourceError, match="cannot reach"):
        held.bind(("127.0.0.1", 0))
        fetch_listing(url=f"http://127.0.0.1:{held.getsockname()[1]}/mcp")
