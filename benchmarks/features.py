"""What a call costs with sign-in, an audit trail, an approval, a search or an idempotency key."""

import itertools
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from .mock import serving_json
from .process import Request, check, free_port, listening, over_http, wait_for_port
from .report import Samples, table
from .serving import SMALL, per_call
from .workload import MODULES, write_ours

CALLS = 100
RESOURCE = "https://bench.example.com/mcp"

_WRITES = """\
  pay: &pay
    description: Pay an invoice.
    caller: authenticated
    readOnly: false
    input: {invoice: string, request_id: string}
    success: {paid: boolean}
  pay_once: {<<: *pay, idempotencyKey: request_id}
  pay_if_approved: {<<: *pay, approval: always}
"""
_PAY = 'async def {name}(input, ctx):\n    return {{"paid": True}}\n'
_KINDS = itertools.cycle(range(100, 1000))
_YES = {"approval": {"action": "accept", "content": {"approve": True}}}


def tables(scratch: Path, rounds: int) -> Iterator[str]:
    samples = Samples()
    small, large = scratch / "small", scratch / "large"
    handlers = write_ours(small, 10, _WRITES)
    for name in ("pay", "pay_once", "pay_if_approved"):
        (handlers / f"{name}.py").write_text(_PAY.format(name=name))
    write_ours(large, 1000, "server: {search: true}\n")

    with ExitStack() as stack:
        issuer, token = stack.enter_context(oauth_issuer())
        redis = stack.enter_context(redis_server(scratch))

        sign_in = "--issuer", issuer, "--resource", RESOURCE

        def served(
            call: Callable[[Request], None], *flags: str, folder: Path = small, token: str = token
        ) -> Callable[..., tuple[float, float]]:
            server = listening(MODULES["Actionspec"], folder, *sign_in, *flags)
            process, port = stack.enter_context(server)
            request = stack.enter_context(over_http(port, token=token))
            return partial(per_call, process, partial(call, request), CALLS)

        keyed = partial(pay, "pay_once")
        kinds = {
            "A plain call, signed out": served(SMALL.call, token=""),
            "The same, signed in": served(SMALL.call),
            "An audited read": served(SMALL.call, "--audit", "reads.jsonl"),
            "An audited write": served(partial(pay, "pay"), "--audit", "writes.jsonl"),
            "An approval, both round trips": served(approve),
            "A search of 1,000 actions": served(search, folder=large),
            "A keyed write, in memory": served(keyed, "--store", "memory"),
            "A keyed write, on SQLite": served(keyed, "--store", "keys.sqlite"),
            "A keyed write, on Redis": served(keyed, "--store", redis),
        }
        for number in range(rounds + 2):
            for kind, measure in kinds.items():
                cpu, latency = measure(warm_calls=0 if number else CALLS)
                samples.note("cpu", {kind: cpu})
                samples.note("latency", {kind: latency})
    columns = {"cpu": "CPU (µs)", "latency": "Latency (µs)"}
    return table(samples, {kind: kind for kind in kinds}, columns, title="Call")


def pay(tool: str, request: Request) -> None:
    check(request("tools/call", _payment(tool)).get("structuredContent"), {"paid": True})


def approve(request: Request) -> None:
    call = _payment("pay_if_approved")
    answer = {"requestState": request("tools/call", call)["requestState"], "inputResponses": _YES}
    check(request("tools/call", call | answer).get("structuredContent"), {"paid": True})


def search(request: Request) -> None:
    kind = next(_KINDS)
    query = {"query": f"find records of kind {kind} by title"}
    found = request("tools/call", {"name": "search_actions", "arguments": query})
    check(found["structuredContent"]["actions"][0]["name"], f"find{kind}")


def _payment(tool: str) -> dict[str, object]:
    return {"name": tool, "arguments": {"invoice": "A-17", "request_id": uuid.uuid4().hex}}


@contextmanager
def oauth_issuer() -> Iterator[tuple[str, str]]:
    """The URL of an issuer on loopback, and an RS256 access token of it."""
    key = rsa.generate_private_key(65537, 2048)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True)
    # One document does for both the metadata and the keys.
    document: dict[str, object] = {"keys": [public]}
    with serving_json(lambda path: document) as url:
        document |= {"issuer": url, "jwks_uri": url}
        claims = {"iss": url, "aud": RESOURCE, "sub": "ada", "exp": time.time() + 3600}
        yield url, jwt.encode(claims | {"scope": "orders:read orders:write"}, key, "RS256")


@contextmanager
def redis_server(folder: Path) -> Iterator[str]:
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "yes"]
    with subprocess.Popen(
        ["redis-server", *options], cwd=folder, stdout=subprocess.DEVNULL
    ) as redis:
        try:
            check(wait_for_port(redis, port), True)
            yield f"redis://127.0.0.1:{port}"
        finally:
            redis.kill()
