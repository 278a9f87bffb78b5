from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from actionspec.pipeline.calls import Call

from support.approvals import ADA
from support.project import Project

SPEC = """
server: {listTools: permitted, repairArguments: true, maxResultBytes: 2000, ignoreArguments: [hint]}
settings:
  branch: {type: string, default: north}
  token?: {type: string, secret: true}
types:
  Open: {schema: {type: object, properties: {to: {type: string}}, additionalProperties: true}}
errors:
  Closed:
    message: "{settings.branch} is closed to {caller.id} of {caller.claims.org}."
    suggestedTool: admin
  Locked: {message: Locked., fields: {state: {enum: [open, shut]}, tried: any}}
x-read: &read {description: Reads., caller: anyone, readOnly: true, success: any}
x-write: &write {description: Writes., caller: authenticated, readOnly: false, success: any}
x-pay: &pay {input: {amount: integer, key?: string, note?: any}, idempotencyKey: key}
actions:
  read: {<<: *read, input: {limit?: integer, filter?: {fields: {state: string}}, hint?: string}}
  read_sync: {<<: *read, timeout: 0.3}
  read_fast: {<<: *read, timeout: 0.05, maxResultBytes: 10}
  other_sync: *read
  named: {<<: *write, input: {name: {type: string, pattern: "^(?!-)[a-z-]+$"}}}
  write: {<<: *write, input: {note?: object, count?: integer}, errors: [Closed, Locked]}
  write_sync: {<<: *write, timeout: 0.5}
  patient_sync: {<<: *write, timeout: 60}
  typed: {<<: *write, success: {id: integer}}
  admin: {<<: *write, caller: {scopes: [admin]}}
  pay: {<<: [*write, *pay], timeout: 20}
  pay_fast: {<<: [*write, *pay], timeout: 0.05}
  pay_asked:
    <<: [*write, *pay]
    approval: always
    rateLimit: 3/hour
    question: Pay {amount}{note} from {settings.branch} as {caller.id}?
  pay_tenant: {<<: [*write, *pay], approval: always, question: "Pay from {caller.claims.org}?"}
  looked_up: {<<: *write, approval: always, question: {from: handler}, errors: [Closed]}
  open:
    <<: *write
    approval: always
    input: Open
  plain:
    <<: *write
    approval: always
    input: {body: any, inner?: {fields: {big: string, to: string}}, last: string}
"""

# Each handler runs the function that its test gives as the services.
ASYNC = """
async def {}(input, ctx):
    return await ctx.services(input, ctx)

async def question(input, ctx):
    return await ctx.services(None, ctx)
"""
SYNC = "def {}(input, ctx):\n    return ctx.services(input, ctx)"


@pytest.fixture(scope="session")
def bank(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("bank")).build(SPEC)
    for name in project.json("generated/demo/contract.json")["actions"]:
        source = SYNC if name.endswith("_sync") else ASYNC
        project.write(f"generated/demo/handlers/{name}.py", source.format(name))
    return project


@pytest.fixture
def serve(bank, monkeypatch):
    """`async with serve(function, **options) as call`, where the options include hooks."""
    wiring = bank.module("demo.server").wiring

    @asynccontextmanager
    async def serve(function, *, around=None, authorize=None, **options):
        hooks = replace(wiring._hooks, around=around, authorize=authorize)
        monkeypatch.setattr(wiring, "_hooks", hooks)
        server = wiring.create_server(services=function, **options)

        async def call(action, arguments=None, caller=ADA, **parts):
            return await server.call(Call(action, arguments or {}, caller, **parts))

        call.server = server
        async with server.running():
            yield call

    return serve
