"""Spans follow OpenTelemetry's conventions for MCP."""

import pytest
from actionspec.pipeline import telemetry
from actionspec.pipeline.calls import Call, McpRequest, Queued
from actionspec.testing import Harness
from actionspec.toolkit import Toolkit
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from support.project import Project

pytestmark = pytest.mark.anyio

SPEC = """
x-read: &read {description: D., caller: anyone, readOnly: true, success: text}
actions:
  page: {<<: *read, resource: "demo://pages/{n}", prompt: true, input: {n: integer}}
  ask: {<<: *read, approval: always}
"""
HANDLERS = {
    "page": "def page(input, ctx): return str(1 // input.n)",
    "ask": "def ask(input, ctx): return 'yes'",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("spans")).build(SPEC, handlers=HANDLERS)


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("test"))
    return exporter.get_finished_spans


def errors(spans):
    found = [(span.name, span.attributes.get("error.type")) for span in spans]
    assert [s.status.status_code is StatusCode.ERROR for s in spans] == [bool(e) for _, e in found]
    return found


async def test_a_span_names_its_method_revision_and_request(built, spans):
    async with Harness(built.server) as host:
        reply = await host.call("page", {"n": 1})
    [span] = spans()
    assert dict(span.attributes) == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": host.revision,
        "jsonrpc.request.id": str(reply.message["id"]),
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "page",
        "actionspec.outcome": "ok",
    }


async def test_only_a_failure_is_an_error(built, spans):
    async with Harness(built.server, approve=True) as host:
        await host.call("page", {"n": 0})
        await host.call("ask")
        await host.get_prompt("page", {"n": "one"})
        await host.read_resource("demo://pages/0")
    async with Toolkit(built.server()) as toolkit:
        await toolkit.call("page", {"n": 0})
    assert errors(spans()) == [
        ("tools/call page", "tool_error"),
        ("tools/call ask", None),
        ("tools/call ask", None),
        ("prompts/get page", None),
        ("resources/read", "-32603"),
        ("execute_tool page", "InternalError"),
    ]


def test_a_queued_task_is_no_error():
    call = Call("page", {}, request=McpRequest("tools/call", 1, "2026-07-28"))
    assert "error.type" not in telemetry.operation_attributes(call, Queued("id"))
