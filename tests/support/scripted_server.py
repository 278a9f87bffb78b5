"""An MCP server on stdio that misbehaves on request. It notes what it gets in a folder.

Its arguments are that folder and a revision. The folder's `mode` says how it starts, and its
`tools.json` what it lists.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

folder, revision = Path(sys.argv[1]), sys.argv[2]
mode = (folder / "mode").read_text() if (folder / "mode").exists() else ""
MODERN = (
    {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if revision > "2026" else {}
)


def note(**entry):
    with (folder / "log").open("a") as log:
        log.write(json.dumps(entry) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def call(id, arguments, meta):
    match arguments.get("do"):
        case "wait":
            token = meta["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": 1})
            return None
        case "count":
            for done in (1, 2, 3):
                params = {"progressToken": meta["progressToken"], "progress": done}
                send(method="notifications/progress", params=params)
        case "hang":
            time.sleep(600)
        case "huge":
            return text("x" * 17 * 2**20)
        case "huge, id last":
            print(
                json.dumps({"result": text("x" * 17 * 2**20), "jsonrpc": "2.0", "id": id}),
                flush=True,
            )
            return None
        case "cut":
            print(f'{{"jsonrpc": "2.0", "id": {id}, "result": {{"content": [', flush=True)
            return None
        case "junk":
            print("working...\n{not json\n[]", flush=True)
        case "only junk":
            print(arguments["result"], end="", flush=True)
            return None
        case "junk, then late":
            print("working...", flush=True)
            time.sleep(0.3)
        case "verbatim":
            print(f'{{"jsonrpc": "2.0", "id": {id}, "result": {arguments["result"]}}}', flush=True)
            return None
        case "endless junk":
            while True:
                print("y\n" * 10_000, flush=True)
        case "flood":
            sys.stderr.write("noise\n" * 500_000)
        case "last answer":
            send(id=id, result=text("bye") | MODERN)
            os._exit(0)
        case "changed":
            send(method="notifications/tools/list_changed")
        case "env":
            print("my key is", os.environ["API_KEY"], file=sys.stderr, flush=True)
            return text(json.dumps({"env": dict(os.environ), "argv": sys.argv[3:]}))
        case "error":
            send(id=id, error=arguments["result"])
            return None
    return arguments.get("result") or text(json.dumps(arguments))


note(pid=os.getpid())
if mode == "crash":
    sys.exit("no such database")
if mode == "slow":
    time.sleep(600)
if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note(pid=subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
for line in sys.stdin:
    message = json.loads(line)
    note(**message)
    params, result = message.get("params", {}), None
    match message.get("method"):
        case "server/discover" if MODERN:
            result = {"supportedVersions": [revision], "capabilities": {"tools": {}}}
        case "server/discover" if mode == "strict":
            sys.exit("expected initialize")
        case "server/discover":
            send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        case "initialize":
            result = {"protocolVersion": revision, "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "scripted", "version": "1"}
        case "tools/list":
            tools, page = (
                json.loads((folder / "tools.json").read_text()),
                int(params.get("cursor", 0)),
            )
            more = {"nextCursor": str(page + 1)} if tools[page + 1 :] else {}
            result = {"tools": tools[page : page + 1], **more}
        case "tools/call":
            result = call(message["id"], params["arguments"], params.get("_meta", {}))
    if result is not None:
        send(id=message["id"], result=result | MODERN)
if mode == "stubborn":
    time.sleep(600)
