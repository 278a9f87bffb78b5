"""Each surface as one function, from an action, its arguments and an answer to the JSON it gives.

A function gives None where its surface has no way to send that answer.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from actionspec import ActionError, Caller, jsontext
from actionspec.client import InProcess, McpHttp, McpStdio, Rest
from actionspec.errors import error_body
from actionspec.testing import REVISIONS, Harness, Spawned
from actionspec.toolkit import Toolkit

from .project import Project
from .serving import OverHttp


@dataclass
class Setup:
    """A built project, its running HTTP server, and the caller on whose behalf calls are sent."""

    project: Project
    http: Any
    fork: Any
    settings: dict
    audit: Path
    caller: Caller | None = None
    can_ask: bool = False
    questions: list = field(default_factory=list)

    @property
    def options(self):
        return {"settings": self.settings, "audit": self.audit}

    @property
    def env(self):
        return {f"DEMO_{name.upper()}": value for name, value in self.settings.items()}

    @property
    def flags(self):
        who = ["--caller", self.caller.id, "--scope", *self.caller.scopes] if self.caller else []
        return [*who, "--audit", str(self.audit)]

    @property
    def token(self):
        return self.caller and self.caller.id


@asynccontextmanager
async def mcp(transport, revision, setup):
    project, options = setup.project, {"revision": revision, "approve": setup.can_ask or None}
    stdio = project.command("stdio", *setup.flags)
    session = {
        "memory": lambda: Harness(project.server, caller=setup.caller, **options, **setup.options),
        "stdio": lambda: Spawned(stdio, cwd=project.root, env=setup.env, **options),
        "http": lambda: OverHttp(setup.http.url, token=setup.token, **options),
    }[transport]()
    session.questions = setup.questions

    async def call(action, arguments, approve):
        session.approve = approve
        reply = await session.call(action, arguments)
        is_json = not reply.ok or isinstance(reply.result.get("structuredContent", 0), dict | None)
        return reply.text if is_json else jsontext.dumps(reply.value)

    async with session:
        yield call


@asynccontextmanager
async def rest(setup):
    async def call(action, arguments, approve):
        post = partial(http.post, f"{setup.http.root}/api/{action}", json=arguments)
        response = await post()
        if response.status_code != 428:
            return response.text or "null"
        body = response.json()
        if approve is None:
            # Only here does the error hold the whole question, of which others give the first line.
            first_line = body.pop("question").partition("\n")[0]
            own = {} if first_line.startswith("Allow ") else {"question": first_line}
            return jsontext.dumps(
                error_body(body["_tag"], body["message"], own, body["remediation"])
            )
        setup.questions.append(body["question"])
        if not approve:
            return None
        approved = await post(headers={"Approval-Token": response.headers["Approval-Token"]})
        return approved.text or "null"

    headers = {"Authorization": f"Bearer {setup.token}"} if setup.token else {}
    async with httpx2.AsyncClient(headers=headers) as http:
        yield call


@asynccontextmanager
async def toolkit(search, setup):
    async def call(action, arguments, approve):
        if search:
            arguments = {"name": action, "arguments": arguments}
            action = "read_action" if tools.actions[action].read_only else "write_action"
        result = await tools.call(action, json.dumps(arguments), caller=setup.caller)
        if result.approval and approve is not None:
            setup.questions.append(
                f"{result.approval.message}{result.approval.arguments}{result!r}"
            )
            result = await tools.answer(result.approval, approve, caller=setup.caller)
        return result.json

    async with Toolkit(setup.project.server(**setup.options), search=search) as tools:
        yield call


@asynccontextmanager
async def client(way, setup):
    project, answers = setup.project, []
    stdio = project.command("stdio", *setup.flags)
    connection = {
        "process": lambda: InProcess(project.server(**setup.options), caller=setup.caller),
        "stdio": lambda: McpStdio(stdio, cwd=project.root, env=setup.env),
        "http": lambda: McpHttp(setup.http.url, token=setup.token),
        "rest": lambda: Rest(setup.http.root, token=setup.token),
    }[way]()

    def answer(request):
        setup.questions.append(f"{request.message}{request.arguments}{request!r}")
        return answers[-1]

    async def call(action, arguments, approve):
        method = getattr(typed, action)
        answers.append(approve)
        try:
            result = await (method(arguments) if action == "pay" else method(**arguments))
        except ActionError as raised:
            public = {k: v for k, v in vars(raised).items() if k[0] != "_"}
            fields = {k: v for k, v in public.items() if k not in ("message", "remediation")}
            result = error_body(type(raised).__name__, raised.message, fields, raised.remediation)
        return jsontext.dumps(result)

    options = {"approve": answer} if setup.can_ask else {}
    async with project.module("demo.client").Client(connection, **options) as typed:
        yield call


@asynccontextmanager
async def command_line(remote, setup):
    async def call(action, arguments, approve):
        if approve is False:
            return None
        flags = ["--url", setup.http.url] if remote else setup.flags
        flags += ["--yes"] if approve else []
        env = {"ACTIONSPEC_TOKEN": setup.token or ""} if remote else setup.env
        command = ["call", action, "--input", json.dumps(arguments), *flags]
        status, stdout, stderr = await asyncio.to_thread(setup.fork, command, env)
        assert (status, stdout == "") in [(0, False), (1, True)], stderr
        return (stdout or stderr).splitlines()[-1]

    yield call


SURFACES = {
    **{f"mcp-{t}-{r}": partial(mcp, t, r) for t in ("memory", "stdio", "http") for r in REVISIONS},
    **{f"client-{way}": partial(client, way) for way in ("process", "stdio", "http", "rest")},
    "rest": rest,
    "toolkit": partial(toolkit, False),
    "toolkit-search": partial(toolkit, True),
    "command": partial(command_line, False),
    "command-url": partial(command_line, True),
}
