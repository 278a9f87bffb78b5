import pytest

from support.project import Project

SPEC = """
server:
  name: lab
  version: 2.0.0
  title: Lab
  description: For tests.
  instructions: Be careful.
  websiteUrl: https://example.com
  icons: [{src: "https://example.com/lab.png", sizes: [48x48]}]
  extensions: {com.example/lab: {level: 2}}
  ignoreArguments: [host_hint]
types:
  Cat: {fields: {kind: {enum: [cat]}, lives: integer}}
  Dog: {fields: {kind: {enum: [dog]}, name: string}}
errors:
  Missing:
    message: No {name} in {{braces}}.
    hint: Look for {name}.
    suggestedTool: search
    suggestedArgs: {limit: "{tries}", text: "find {name}"}
    fields: {name: string, tries: {type: integer, default: 3}}
  Unlisted: {message: Not listed.}
x-public: &public {description: D., caller: anyone, readOnly: true}
actions:
  search:
    <<: *public
    title: Search
    destructive: false
    idempotent: true
    openWorld: false
    deprecated: true
    icons: [{src: "https://example.com/search.png"}]
    meta: {com.example/owner: null, b: 1}
    input:
      text?: string
      limit?: integer
      filter?: {fields: {state: {enum: [open, closed]}}}
      pets?: list<Cat | Dog>
      extra?: any
      note: {type: string | null, default: null}
    success: object
  run: {<<: *public, readOnly: false, input: {code: string}, success: any, errors: [Missing]}
  run_in_thread: {<<: *public, input: {code: string}, success: any}
  user: {<<: *public, input: {code: string}, success: {name: string, score?: number | null}}
  hurried: {<<: *public, timeout: 0.2, input: {code: string}, success: any}
  text: {<<: *public, success: string}
  numbers: {<<: *public, success: list<integer>}
  nothing: *public
  picture: {<<: *public, success: image}
  report: {<<: *public, success: {title: string, sound: audio, chart?: image}}
  unwritten: *public
"""

# These handlers run the code that a test sends, so that each test shows what its handler does.
RUNS_CODE = """
import asyncio, logging, os, subprocess, sys, textwrap, threading, time
import actionspec
from .. import errors, models

{kind} {name}(input, ctx):
    scope = dict(globals())
    exec("{kind} body(ctx):\\n" + textwrap.indent(input.code, "    "), scope)
    return {wait}scope["body"](ctx)
"""
RETURNS = "from actionspec import Audio, Image\nasync def {}(input, ctx):\n    return {}"
HANDLERS = {
    **{
        n: RUNS_CODE.format(name=n, kind="async def", wait="await ")
        for n in ("run", "user", "hurried")
    },
    "run_in_thread": RUNS_CODE.format(name="run_in_thread", kind="def", wait=""),
    **{
        name: RETURNS.format(name, value)
        for name, value in {
            "search": "input",
            "text": "'say \"hi\"'",
            "numbers": "[1, 2]",
            "nothing": "None",
            "picture": "Image(data=b'\\xfb\\xff', mime_type='image/png')",
            "report": "{'title': 'T', 'sound': Audio(data=b'wav', mime_type='audio/wav')}",
        }.items()
    },
}
HOOKS = """
import os, sys

@asynccontextmanager
async def lifespan():
    print("services open", file=sys.stderr, flush=True)
    exec(os.environ.get("LAB_LIFESPAN", ""))
    try:
        yield Services()
    finally:
        print("services closed", file=sys.stderr, flush=True)

exec(os.environ.get("LAB_IMPORT", ""))
"""


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("lab")).build(SPEC, handlers=HANDLERS, hooks=HOOKS)


@pytest.fixture
def create_server(lab):
    return lab.module("demo.server").create_server
