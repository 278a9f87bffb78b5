"""One server of tasks. It also has the fixtures that the official conformance suite asks for."""

import json
import os
import time

import anyio
import pytest

from support.project import Project
from support.serving import OverHttp, served

EXTENSION = "io.modelcontextprotocol/tasks"

SPEC = """
x-public: &public {description: A fixture., caller: anyone, readOnly: true, success: text}
x-job: &job
  description: Note that it began, then wait for a file.
  caller: {scopes: [jobs]}
  readOnly: false
  task: true
  input:
    mark: string
    password?: {type: string, secret: true}
    key?: string
  success: {by: integer}

actions:
  write: {<<: *job, idempotencyKey: key}
  repeatable: {<<: *job, idempotent: true}
  approved: {<<: *job, approval: always}
  greet: {<<: *public, input: {name: string}}
  greet_later: {<<: *public, task: required, input: {name: string}}
  slow_compute: {<<: *public, task: true, input: {seconds: number, label?: string}}
  failing_job: {<<: *public, task: required}
  protocol_error_job: {<<: *public, task: true, readOnly: false}
  confirm_delete: {<<: *public, task: required, input: {filename: string}}
  multi_input: {<<: *public, task: required}
"""
WORK = """
import os
from pathlib import Path

import anyio
from pydantic import BaseModel


class Confirmation(BaseModel):
    confirm: bool


async def job(input, ctx):
    with open(f"{input.mark}.runs", "a") as runs:
        print(os.getpid(), file=runs)
    await ctx.progress(1, 2, f"waiting with {input.password or 'no password'}")
    try:
        while not Path(f"{input.mark}.go").exists():
            await anyio.sleep(0.02)
    finally:
        Path(f"{input.mark}.left").touch()
    return {"by": os.getpid()}
"""
BODIES = {
    **dict.fromkeys(["write", "repeatable", "approved"], "return await job(input, ctx)"),
    **dict.fromkeys(["greet", "greet_later"], "return f'Hello, {input.name}!'"),
    "slow_compute": "await asyncio.sleep(input.seconds); return input.label or 'done'",
    "failing_job": "raise Refusal('It failed.')",
    "protocol_error_job": "raise ZeroDivisionError",
    "confirm_delete": "return str((await ctx.ask(f'Delete {input.filename}?', Confirmation)).confirm)",
    "multi_input": "return str(await asyncio.gather(*(ctx.ask(q, Confirmation) for q in 'AB')))",
}
IMPORTS = "import asyncio\nfrom actionspec import Refusal\nfrom ..work import Confirmation, job\n"

# A declared action asks nothing but approval before its task exists. The suite's one tool that does
# is a layer of `features`, which asks for a name and hands the call on to a declared task.
HOOKS = """
import dataclasses, os
import actionspec.pipeline.store.lease

actionspec.pipeline.store.lease.LEASE_SECONDS = float(os.environ.get("LEASE_SECONDS", 10))
for name in ("REDELIVERY_SECONDS", "SLOTS"):
    if name in os.environ:
        import actionspec.pipeline.tasks.worker
        setattr(actionspec.pipeline.tasks.worker, name, int(os.environ[name]))


def features(server):
    form = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    question = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": form}}

    async def ask_first(request, call_next):
        params = request.params or {}
        if params.get("name") != "test_tool_with_task":
            return await call_next(request)
        if "inputResponses" not in params:
            return {"resultType": "input_required", "inputRequests": {"user_name": question}}
        arguments = params["inputResponses"]["user_name"]["content"]
        call = {"name": "greet_later", "arguments": arguments, "_meta": params["_meta"]}
        return await call_next(dataclasses.replace(request, params=call))

    server.session_manager.app.middleware.append(ask_first)
"""
TOKENS = {
    "ada": {"id": "ada", "scopes": ["jobs"]},
    "ada-no-scope": {"id": "ada"},
    **{
        f"ada-{org}-{n}": {"id": "ada", "scopes": ["jobs"], "claims": {"org": org, "jti": n}}
        for org, n in [("acme", 1), ("acme", 2), ("beta", 1)]
    },
    "bob": {"id": "bob", "scopes": ["jobs"]},
    "eve": {"id": "eve", "scopes": ["jobs"]},
}


class TaskHost(OverHttp):
    """A client that declares the tasks extension."""

    def _capabilities(self):
        return super()._capabilities() | {"extensions": {EXTENSION: {}}}

    def headers(self, message):
        task = message.get("params", {}).get("taskId")
        return super().headers(message) | ({"mcp-name": task} if task else {})

    async def start(self, action, **arguments):
        reply = await self.call(action, arguments)
        assert reply.result.get("resultType") == "task", reply.message
        return reply.result["taskId"]

    async def about_task(self, verb, task, **params):
        return await self.request(f"tasks/{verb}", {"taskId": task, **params})

    async def until(self, task, *statuses):
        """The task once it has one of these statuses; by default, once it has ended."""
        with anyio.fail_after(30):
            while True:
                found = (await self.about_task("get", task)).result
                if found.get("status") in (statuses or ("completed", "failed", "cancelled")):
                    return found
                await anyio.sleep(0.03)


class Mark:
    """The files by which one job shows that it ran, and is let go."""

    def __init__(self, folder):
        self.name = f"mark-{os.urandom(4).hex()}"
        self._folder = folder

    @property
    def runs(self):
        file = self._folder / f"{self.name}.runs"
        return list(map(int, file.read_text().split())) if file.exists() else []

    @property
    def left(self):
        return (self._folder / f"{self.name}.left").exists()

    def let_go(self):
        (self._folder / f"{self.name}.go").touch()

    async def begun(self, times=1):
        """The process of its latest run."""
        deadline = time.monotonic() + 30
        while len(self.runs) < times:
            assert time.monotonic() < deadline, "the job did not begin"
            await anyio.sleep(0.02)
        return self.runs[-1]


def build(project, spec=SPEC):
    handlers = {
        n: f"{IMPORTS}async def {n}(input, ctx):\n    {body}\n" for n, body in BODIES.items()
    }
    project.write("generated/demo/work.py", WORK)
    project.write("tokens.json", json.dumps(TOKENS))
    return project.build(spec, handlers=handlers, hooks=HOOKS)


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    project = build(Project(tmp_path_factory.mktemp("tasks")))
    project.host, project.spec, project.build_in = TaskHost, SPEC, build

    def serve(*flags, root=project.root, tokens=True, **env):
        flags += ("--tokens", "tokens.json") if tokens else ()
        command = project.command("http", "--port", 0, *flags)
        return served(command, cwd=root, env={"ACTIONSPEC_SECRET": "s" * 32} | env)

    project.serve = serve
    return project


@pytest.fixture
def mark(jobs):
    return Mark(jobs.root)
