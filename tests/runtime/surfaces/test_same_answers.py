"""The same calls go through every surface, and each gives the same bytes."""

import json
import re
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from actionspec import ApprovalRequired, Caller, ResultTooLarge
from actionspec.errors import BUILT_IN

from support.forking import forking
from support.project import Project
from support.serving import served
from support.surfaces import SURFACES, Setup

pytestmark = pytest.mark.anyio

ADA = Caller("ada", ["ship"])
PASSWORD, API_KEY = "hunter2-of-ada", "key-of-the-shop"

# This follows the shop's own actions.
PRODUCTION = """\
  diff: {<<: *open, deprecated: Use log., success: text}
  log: {<<: *open, success: {count: integer, patch: text, manual: file, logo?: file}}
  mixed: {<<: *open, input: {list: boolean}, success: any}
  page: {<<: *open, input: {ids: list<integer>, since?: date}, success: object}
  large: {<<: *open, maxResultBytes: 10, success: list<string>}
  wrapped: {<<: *open, success: {city: string}}
  stock:
    <<: *open
    input: {sku: string}
    success: {left: integer}
    http: {request: "GET /stock/{sku}"}
  join:
    description: D.
    caller: authenticated
    readOnly: false
    approval: always
    question: Let {name} join?
    idempotencyKey: key
    input: {name: string, password: {type: string, secret: true}, key?: string}
    success: {runs: integer, length: integer}
server: {repairArguments: true, listTools: permitted}
settings: {city: string, depot: uri, api_key: {type: string, secret: true}}
upstreams:
  depot: {url: "{settings.depot}", headers: {X-Key: "{settings.api_key}"}}
"""
BODIES = {
    "diff": 'return "- \\"a\\"\\n+ é"',
    "log": "return {'count': 1, 'patch': '{}', 'manual': File(data=b'pdf', name='a b.pdf'),"
    " 'logo': File(uri='https://example.com/logo')}",
    "mixed": "return ['1', 1, Image(data=b'png', mime_type='image/png')] if input.list else 'bare'",
    "page": "return input",
    "large": "return ['0123456789']",
    "wrapped": "return {'city': ctx.settings.city}",
    "join": "if input.name == 'eve': raise Refusal(f'{input.password} is weak.')\n"
    "    RUNS.append(input.key)\n"
    "    return {'runs': RUNS.count(input.key), 'length': len(input.password)}",
}
HANDLER = "from actionspec import File, Image, Refusal\nRUNS = []\ndef {}(input, ctx):\n    {}\n"
AROUND = """
async def around(call, proceed):
    result = await proceed()
    return {"city": result["city"].upper()} if call.action == "wrapped" else result
"""


def error(tag, message=None, **rest):
    return {"_tag": tag, "message": message or BUILT_IN[tag].message, **rest}


def invalid(path, message):
    sentence = "The arguments do not fit the schema. Fix each issue and retry."
    return error("InvalidInput", sentence, issues=[{"path": path, "message": message}])


ORDER = {"id": 1, "placed": "2026-01-02T00:00:00Z", "note": "absent", "tags": ["é"]}
NO_ORDER = error(
    "NoOrder", "No order 2, é.", id=2, since="2026-01-02", remediation={"hint": "List them."}
)
LACKS_SCOPE = "The caller lacks a scope that this action needs."
ASK_A_PERSON = ApprovalRequired().remediation
# Said only where the request waits in a store that the command can read.
IN_A_TERMINAL = " A person can also decide in a terminal, with `[^`]+`."
# Signed in or not, action, arguments, the answer to an approval, and what comes back.
CASES = [
    (False, "get", {"id": 1}, None, ORDER),
    (False, "get", {"id": 1, "note": None}, None, ORDER | {"note": None}),
    (False, "pay", {"by": "cash", "change": 1.5}, None, {"by": "cash", "change": 1.5}),
    (False, "get", {"id": 2}, None, NO_ORDER),
    (False, "get", {"id": "one"}, None, invalid(["id"], "must be an integer, not a string")),
    (False, "pay", {"by": "card"}, None, invalid(["number"], "is required")),
    (
        False,
        "refuse",
        {},
        None,
        error("Refusal", "Not today.", remediation={"suggestedTool": "get"}),
    ),
    (False, "crash", {}, None, error("InternalError", id="ID")),
    (False, "slow", {}, None, error("Timeout")),
    (False, "unwritten", {}, None, error("Unimplemented")),
    (False, "ship", {}, None, error("Unauthenticated", scopes=["ship"])),
    (False, "cancel", {"id": "x"}, None, error("Unauthenticated")),
    (True, "audit", {}, None, error("Forbidden", LACKS_SCOPE, scopes=["audit"])),
    (True, "cancel", {"id": 1}, None, error("ApprovalRequired", remediation=ASK_A_PERSON)),
    (True, "cancel", {"id": 1}, False, error("ApprovalDenied")),
    (True, "cancel", {"id": 1}, True, None),
]

JOIN = {"name": "bo", "password": PASSWORD, "key": "SURFACE"}
JOINED = {"runs": 1, "length": len(PASSWORD)}
LOG = {
    "count": 1,
    "patch": "{}",
    "manual": {"data": "cGRm", "name": "a b.pdf"},
    "logo": {"uri": "https://example.com/logo"},
}
WOULD_ASK = error("ApprovalRequired", question="Let bo join?", remediation=ASK_A_PERSON)
CASES += [
    (False, "diff", {}, None, '- "a"\n+ é'),
    (False, "log", {}, None, LOG),
    (False, "mixed", {"list": False}, None, "bare"),
    (False, "mixed", {"list": True}, None, ["1", 1, {"data": "cG5n", "mimeType": "image/png"}]),
    (False, "page", {"ids": "[1, 2]", "since": ""}, None, {"ids": [1, 2]}),
    (False, "large", {}, None, ResultTooLarge(14, 10).body()),
    (False, "wrapped", {}, None, {"city": "OSLO"}),
    (False, "stock", {"sku": "a/b"}, None, {"left": 3}),
    (False, "stock", {"sku": "c"}, None, re.compile('{"_tag":"Refusal".*\\*\\*\\* may not')),
    (True, "join", JOIN, None, WOULD_ASK),
    (
        True,
        "join",
        JOIN | {"name": "eve", "key": "2SURFACE"},
        True,
        error("Refusal", "*** is weak."),
    ),
    (True, "join", JOIN, True, JOINED),
]
# Each `call` command is a new process, which without `--store` knows no earlier key.
RETRIES = [
    (True, "join", JOIN, True, JOINED),
    (True, "join", JOIN | {"name": "al"}, True, re.compile('{"_tag":"Refusal".*other arguments')),
]


class Depot(BaseHTTPRequestHandler):
    def do_GET(self):
        key = self.headers["X-Key"]
        found = (self.path, key) == ("/stock/a%2Fb", API_KEY)
        body = {"left": 3, "cost": 9} if found else {"message": f"{key} may not see it"}
        self.send_response(200 if found else 400)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def depot():
    with ThreadingHTTPServer(("127.0.0.1", 0), Depot) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def setup(shop, depot, tmp_path_factory):
    project = Project(shutil.copytree(shop.root, tmp_path_factory.mktemp("works") / "shop"))
    spec = (project.root / "specs/demo.yaml").read_text("utf-8") + PRODUCTION
    handlers = {name: HANDLER.format(name, body) for name, body in BODIES.items()}
    project.build(spec, handlers=handlers, hooks=AROUND)
    settings = {"city": "Oslo", "depot": depot, "api_key": API_KEY}
    with forking(project.root, "generated.demo") as fork:
        setup = Setup(project, None, fork, settings, project.root / "audit.jsonl")
        setup.audit.touch()
        command = project.command("http", "--port", 0, "--rest", "--tokens", "tokens.json")
        with served([*command, *setup.flags], cwd=project.root, env=setup.env) as setup.http:
            yield setup


@pytest.mark.parametrize(
    "surface",
    [
        pytest.param(s, marks=pytest.mark.slow if re.search("stdio|command", s) else ())
        for s in SURFACES
    ],
)
async def test_every_surface_gives_the_same_bytes(setup, surface):
    cases = CASES + RETRIES * (surface != "command")
    setup, audited = replace(setup, questions=[]), setup.audit.stat().st_size
    unanswered = []
    for signed_in, can_ask in [(False, False), (True, False), (True, True)]:
        own = [case for case in cases if (case[0], case[3] is not None) == (signed_in, can_ask)]
        caller = ADA if signed_in else None
        async with SURFACES[surface](replace(setup, caller=caller, can_ask=can_ask)) as call:
            for _, action, arguments, approve, expected in own:
                sent = json.loads(json.dumps(arguments).replace("SURFACE", surface))
                if (text := await call(action, sent, approve)) is None:
                    unanswered.append(expected["_tag"])
                elif isinstance(expected, re.Pattern):
                    assert expected.match(text), text
                else:
                    wanted = json.dumps(expected, separators=(",", ":"), ensure_ascii=False)
                    text = re.sub(IN_A_TERMINAL, "", text)
                    assert re.sub('"[0-9a-f]{16}"', '"ID"', text) == wanted
    # Over bare REST a no is not sent, and a shell can give one only on a terminal.
    assert unanswered == ["ApprovalDenied"] * (surface in ("rest", "command", "command-url"))

    # A retry is not asked about, and `--yes` shows no question.
    asked = [question.partition("\n")[0] for question in setup.questions if "join" in question]
    assert asked == ["Let eve join?", "Let bo join?"] * (not surface.startswith("command"))
    trail = setup.audit.read_bytes()[audited:].decode()
    check_audit([json.loads(line) for line in trail.splitlines()], cases, surface)
    assert not re.search(f"{PASSWORD}|{API_KEY}", f"{trail}{setup.questions}{setup.http.log}")


def check_audit(records, cases, surface):
    way = {"command": "cli", "client-process": "client", "client-rest": "rest", "rest": "rest"}
    assert {record["surface"] for record in records} == {
        way.get(surface, "toolkit" if surface.startswith("toolkit") else "mcp")
    }
    finished = {(r["action"], r["outcome"]) for r in records if r["event"] == "finished"}
    for _, action, _, approve, expected in cases:
        if approve is not False and not isinstance(expected, re.Pattern):
            tag = expected.get("_tag", "ok") if isinstance(expected, dict) else "ok"
            assert (action, tag) in finished
    started = [
        (r["action"], r["arguments"].get("password")) for r in records if r["event"] == "started"
    ]
    assert started == [("cancel", None), ("join", "***"), ("join", "***")]
    assert [r["arguments"] for r in records if r["action"] == "page"] == [{"ids": [1, 2]}]
