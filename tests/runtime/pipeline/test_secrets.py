"""Secrets at every depth of random inputs, in calls that end in every way, are seen nowhere."""

import json
import logging
import random
import string
from functools import partial

import pytest
from actionspec import Caller, Forbidden, Refusal
from actionspec.pipeline import telemetry
from actionspec.pipeline.calls import Call
from actionspec.testing import Harness
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import TypeAdapter
from redis import Redis

from support.approvals import ADA, CAN_RETURN
from support.redis import SECRET, RedisServer

pytestmark = pytest.mark.anyio

HANDLER = """
async def {}(input, ctx):
    return await ctx.services("handler", input, ctx)

async def question(input, ctx):
    return await ctx.services("question", input, ctx)

async def needs_approval(input, ctx):
    return await ctx.services("needs_approval", input, ctx)
"""
HOOKS = """
async def authorize(caller, action, input, services):
    return await services("authorize", input, None)
"""


class Planter:
    """Draws a type that holds secrets, with a value. `planted` has the core of each secret."""

    def __init__(self, seed):
        self.random, self.types, self.planted = random.Random(seed), {}, []

    def text(self):
        self.planted.append(core := "".join(self.random.choices(string.ascii_letters, k=12)))
        return self.random.choice(["", "é\n", "'\"\\", "/&=", "x" * 300]) + core

    def secret(self):
        match self.random.randrange(5):
            case 0:
                return {"type": "string", "format": "password"}, self.text()
            case 1:
                self.planted.append(str(pin := self.random.randrange(10**11, 10**12)))
                return {"type": "integer", "secret": True}, pin
            case 2:
                return {"type": "any", "secret": True}, {"a": [self.text()]}
            case 3:
                return {"fields": {"pem": "string"}, "secret": True}, {"pem": self.text()}
        return {"type": "string", "secret": True}, self.text()

    def named(self, definition):
        self.types[name := f"T{len(self.types)}"] = definition
        return name

    def draw(self, depth):
        if depth == 0:
            return self.secret()
        inner, value = self.draw(depth - 1)
        match self.random.randrange(6):
            case 0:
                return f"list<{self.named(inner)}>", [value]
            case 1:
                return f"map<{self.named(inner)}>", {"k": value}
            case 2:
                return f"{self.named({'fields': {'x': inner}})} | null", {"x": value}
            case 3:
                members = ({"fields": {"a": inner}}, {"fields": {"b": "string"}})
                return " | ".join(map(self.named, members)), {"a": value}
            case 4:
                return self.named(inner), value
        return {"fields": {"open": "string", "x?": inner}}, {"open": "public", "x": value}


def leaves(value):
    if isinstance(value, dict | list):
        return [
            leaf
            for item in (value.values() if isinstance(value, dict) else value)
            for leaf in leaves(item)
        ]
    return [value]


def misfits(value):
    """Invalid arguments that still hold the secrets."""
    yield {"data": [[value], 1], "key": 1}
    yield {"data": json.dumps(value), "key": 1}
    yield {"data": value, "key": "k", "extra": value}


async def test_no_planted_secret_is_shown_logged_traced_or_stored(
    project, tmp_path, caplog, monkeypatch
):
    planter, values, actions = Planter(12), {}, {}
    for number in range(15):
        kind, values[f"act{number}"] = planter.draw(number % 5)
        actions[f"act{number}"] = {
            "description": "Acts.",
            "caller": {"scopes": ["act"]},
            "readOnly": False,
            "approval": "conditional",
            "question": {"from": "handler"},
            "idempotencyKey": "key",
            "input": {"data": kind, "key": "string"},
            "success": "any",
            "errors": ["Bad"],
        }
    spec = {
        "settings": {"token": {"type": "string", "secret": True}},
        "types": planter.types,
        "errors": {"Bad": {"message": "Bad: {why}", "fields": {"why": "string"}}},
        "actions": actions,
    }
    project.build(json.dumps(spec), handlers={n: HANDLER.format(n) for n in actions}, hooks=HOOKS)
    bad, token = project.module("demo.errors").Bad, planter.text()

    def chained(quote):
        error = KeyError("outer")
        error.__cause__ = ExceptionGroup(quote, [ValueError(quote.encode())])
        return error

    faults = {
        "fine": ("nowhere", None),
        "refused": ("authorize", Forbidden),
        "undecided": ("needs_approval", ValueError),
        "unasked": ("question", KeyError),
        "crashed": ("handler", chained),
        "refusal": (
            "handler",
            lambda quote: Refusal(quote, hint=quote, suggested_args={"a": quote}),
        ),
        "declared": ("handler", lambda quote: bad(why=quote)),
    }
    seen, reached = [], set()

    async def services(place, input, ctx):
        data = leaves(input.model_dump()["data"])
        quote = " ".join(map(str, [*data, token]))
        seen.extend([repr(input), str(input), repr(ctx), ctx and repr(ctx.settings)])
        where, fault = faults[input.key]
        if where == place:
            raise fault(quote)
        if place == "handler":
            reached.update(map(str, data))
            await ctx.progress(1, 2, quote)
        return {"question": quote, "handler": "done"}.get(place, True)

    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("test"))
    monkeypatch.setenv(*next(iter(SECRET.items())))
    caplog.set_level(logging.DEBUG)
    outcomes, caller = set(), Caller("ada", ["act"])
    with RedisServer(tmp_path) as redis, Redis(port=redis.port).monitor() as monitor:
        options = {"store": redis.url, "audit": seen.append, "settings": {"token": token}}
        create = partial(project.server, **options)
        async with Harness(create, caller=caller, approve=True, services=services) as host:
            for name, value in values.items():
                valid = [{"data": value, "key": key} for key in faults]
                call = Call(name, valid[0], caller, approval=CAN_RETURN)
                pending = await host.server.call(call)
                seen += [call, pending, pending.request.arguments, pending.request.token]
                seen.append(await host.server.call(Call(name, valid[0], ADA)))
                for arguments in [*valid, *valid[-3:], *misfits(value)]:
                    seen.append(
                        reply := await host.call(name, arguments, _meta={"progressToken": 1})
                    )
                    outcomes.add("ok" if reply.ok else reply.error["_tag"])
        seen += [*host.questions, *host.notifications]
        redis.command("ECHO", "end")
        while (command := monitor.next_command()["command"]) != "ECHO end":
            seen.append(command)
    seen += [caplog.text, *(vars(record) for record in caplog.records)]
    seen += [span.to_json() for span in spans.get_finished_spans()]

    everything = "\n".join(map(repr, seen))
    assert outcomes == {"ok", "Forbidden", "InternalError", "Refusal", "Bad", "InvalidInput"}
    assert all(core in "".join(reached) for core in planter.planted[:-1])
    for shown in ("Bad: ***", "ValueError: ***", "execute_tool", "actionspec:key/", "'public'"):
        assert shown in everything
    assert host.notifications
    leaks = [repr(item)[:300] for item in seen if any(c in repr(item) for c in planter.planted)]
    assert leaks == []


@pytest.mark.parametrize("token", ["hunter2", "open", "state"])
async def test_an_error_masks_secret_keys_but_not_the_words_of_its_schema(serve, bank, token):
    async def handler(input, ctx):
        raise bank.module("demo.errors").Locked(state="open", tried={f"as {token}": 1})

    async with serve(handler, settings={"token": token}) as call:
        body = (await call("write")).body
    assert body == {"_tag": "Locked", "message": "Locked.", "state": "open", "tried": {"as ***": 1}}


@pytest.mark.parametrize("parse", [int, TypeAdapter(int).validate_python])
async def test_a_long_secret_that_a_library_quotes_in_part_is_not_logged(serve, caplog, parse):
    async def handler(input, ctx):
        parse(ctx.settings.token)

    async with serve(handler, settings={"token": "Q" * 150 + "Z" * 150}) as call:
        assert (await call("read")).tag == "InternalError"
    assert "'***" in caplog.text
    assert "QQ" not in caplog.text
    assert "ZZ" not in caplog.text


@pytest.mark.parametrize(
    ("kind", "sent", "core"),
    [
        ("uuid", "ABCDEF12-3456-4789-ABCD-EF1234567890", "ef1234567890"),
        ("date", "1987-06-05", "1987"),
        ("datetime", "1987-06-05t04:03:02.123456789z", "1987"),
        ("datetime", "1987-06-05T04:03:00+02:00", "1987"),
        ("decimal", "0.000000198765", "98765"),
        ("map<integer>", {"4111111111111111": 737}, "4111"),
    ],
)
async def test_a_secret_input_is_masked_as_its_handler_prints_it(project, kind, sent, core):
    pin = {"type": kind, "secret": True}
    act = {"description": "Acts.", "caller": "anyone", "readOnly": True, "input": {"pin": pin}}
    handler = """
    from actionspec import Refusal

    async def act(input, ctx):
        raise Refusal(f"Bad pin: {input.pin} {input.pin!r}")
    """
    server = project.build(
        json.dumps({"actions": {"act": act}}), handlers={"act": handler}
    ).server()
    async with server.running():
        message = (await server.call(Call("act", {"pin": sent}))).body["message"]
    assert (message.startswith("Bad pin: "), core in message) == (True, False)
