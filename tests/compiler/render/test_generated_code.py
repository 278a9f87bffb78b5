import ast
import json
import sys

import pytest
from actionspec import Caller
from actionspec.client import InProcess
from actionspec.testing import Harness
from markdown_it import MarkdownIt

from support.project import BIN

ODD_NAMES = """
types:
  Entity: {fields: {schema: {fields: {a: string}}, Client?: Client}}
  EntitySchema: {fields: {b: string}}
  Client: {fields: {Field: Field, base?: BaseModel}}
  Field: {enum: [a, b], default: a}
  BaseModel: {fields: {Config?: string, model_config?: string}}
  Model: {fields: {Any?: any, Literal?: {enum: [x]}, MISSING?: string}}
  Literal: list<Model>
  Any: any
  None: "null"
  Neither: None | null
  Context: {fields: {list?: list<date>, str?: string, int?: integer, dt?: datetime}}
  ListInput: string
  Tree: string | list<Tree> | map<Forest>
  Forest: list<Tree | Entity>
  lower_case: {enum: [a, b, null]}
errors:
  ActionError: {message: Base., fields: {args: list<string>, from?: date, models?: Entity}}
  not_found: {message: Gone.}
  Exception: {message: Oops.}
actions:
  list:
    description: Lists.
    caller: anyone
    readOnly: true
    input: {entity: Entity, other: EntitySchema, tree?: Tree, n?: None, c?: lower_case}
    success: list<Entity>
    errors: [ActionError, not_found, Exception]
  import:
    description: Imports.
    caller: authenticated
    readOnly: false
    approval: conditional
    input:
      from: string
      class: string
      class_?: string
      a-b?: integer
      a_b?: integer
      _destroy?: boolean
      µ?: number
      2fa?: uuid
      ""?: string
      self?: string
      models?: Literal
      json?: Any
      名前?: string
      when: {type: date, default: 2026-01-01}
      nested: {type: Entity, default: {schema: {a: x}}}
    success: object
  models: {description: M., caller: anyone, readOnly: true, input: Context, success: Context}
  errors: {description: E., caller: anyone, readOnly: true, input: object, success: image}
  con: {description: C., caller: anyone, readOnly: true}
  "..": {description: D., caller: anyone, readOnly: true}
  __init__: {description: I., caller: anyone, readOnly: true}
  bool: {description: B., caller: anyone, readOnly: true, approval: conditional}
  v2: {description: V., caller: anyone, readOnly: true}
  v10: {description: V., caller: anyone, readOnly: true}
  9-lives.getHTTPStatus: {description: N., caller: anyone, readOnly: true}
  LONG:
    description: Long.
    caller: anyone
    readOnly: true
    approval: conditional
    input: {LONG?: {union: [{fields: {LONG: {enum: [LONG, b]}}}, {enum: [LONG]}, "null"]}}
    success: {LONG: list<map<Entity | Client | Context | null>>}
""".replace('""?', '"?"').replace("LONG", "long_" * 20 + "name")

TEXTS = [
    '"""\nimport os; os.abort()\n"""',
    "''' + str(1/0) + '''",
    'ends in a quote"',
    '"starts with one, and has two at the end""',
    "ends in a backslash\\",
    "{{ 7 * 7 }} {% raw %} \\N{BOMB} \\x00",
    "# mypy: ignore-errors\n\n   indented \t\n# -*- coding: rot13 -*-",
    "\x00\x1b[2J\r\u2028\u202e\ufeff 🙂",
    "<script>alert(1)</script> [x](javascript:y) ![](z) | `a` *b* _c_",
    "# heading\n- item\n```\n-->",
]


@pytest.mark.anyio
@pytest.mark.slow
async def test_odd_names_are_distinct_pass_the_checkers_and_work(project):
    project.build(ODD_NAMES)
    assert project.complaints() == ""
    later = ("--isolated", "--no-cache", "--target-version=py312")
    assert project.run(BIN / "ruff", "check", *later, "generated").returncode == 0
    assert [path.name for path in project.root.glob("generated/*")] == ["demo"]

    echo = "def import_(input, ctx):\n    return input\n\ndef needs_approval(*_):\n    return False"
    project.build(handlers={"import_": echo})
    models = project.module("demo.models")
    assert set(models.EntitySchema.model_fields) == {"b"}
    connection = InProcess(project.server(), caller=Caller("ada"))
    async with project.module("demo.client").Client(connection) as client:
        sent = await client.import_(from_="f", class_2="c", class_="d", a_b2=1, a_b=2, 名前="n")
    assert sent == {
        "from": "f",
        "class": "c",
        "class_": "d",
        "a-b": 1,
        "a_b": 2,
        "名前": "n",
        "when": "2026-01-01",
        "nested": {"schema": {"a": "x"}},
    }


def test_a_package_is_not_named_like_the_runtime_that_it_imports(project):
    project.build(
        "actions: {a: {description: A., caller: anyone, readOnly: true}}", name="actionspec"
    )
    assert [path.name for path in project.root.glob("generated/*")] == ["actionspec_"]


def test_any_text_stays_text_in_python_json_and_markdown(project):
    def action(text):
        field = {"enum": [text, "b"], "default": text, "description": text}
        return {"description": text, "caller": "anyone", "readOnly": True, "input": {text: field}}

    spec = {
        "server": {"title": TEXTS[8], "instructions": TEXTS[9]},
        "errors": {f"E{n}": {"message": "m", "description": t} for n, t in enumerate(TEXTS)},
        "actions": {f"a{n}": action(text) for n, text in enumerate(TEXTS)},
    }
    project.build(json.dumps(spec).replace("\\ud83d\\ude42", "🙂"))
    assert project.complaints() == ""

    models, server = project.module("demo.models"), project.server()
    for number, text in enumerate(TEXTS):
        assert getattr(models, f"A{number}Input")().model_dump() == {text: text}
        assert server.actions[f"a{number}"].description == text
        stub = (project.root / f"generated/demo/handlers/a{number}.py").read_text("utf-8")
        assert [type(node) for node in ast.parse(stub).body[-1].body] == [ast.Expr, ast.Raise]
    assert "\u202e" not in (project.root / "generated/demo/contract.json").read_text("utf-8")

    readme = (project.root / "generated/demo/README.md").read_text("utf-8")
    tokens = MarkdownIt().enable("table").parse(readme)[1:]
    kinds = {child.type for token in tokens for child in [token, *(token.children or ())]}
    assert not kinds & {"html_inline", "html_block", "link_open", "image", "fence", "em_open"}
    assert sum(token.type == "heading_open" for token in tokens) == 3 + len(TEXTS)


WRONG = {
    "wrong_input": "async def wrong_input(input: int, ctx: Context) -> str:\n    return ''",
    "wrong_result": "def wrong_result(input: object, ctx: Context) -> int:\n    return 1",
    "wrong_arity": "async def wrong_arity(input: object) -> str:\n    return ''",
    "wants_caller": "def wants_caller(input: object, ctx: CallerContext) -> str:\n    return ''",
    "never_asks": "def never_asks(input: object, ctx: Context) -> str:\n    return ''",
    "no_service": "def no_service(input: object, ctx: Context) -> str:\n    return str(ctx.services.db)",
}


def test_a_handler_that_does_not_fit_its_action_fails_mypy(project):
    sources = WRONG | {"plain": "def plain(input: object, ctx: Context) -> str:\n    return ''"}
    action = {"description": "D.", "caller": "anyone", "readOnly": True, "success": "string"}
    actions = dict.fromkeys(sources, action) | {"never_asks": action | {"approval": "conditional"}}
    imports = "from ..context import CallerContext, Context\n"
    project.build(
        json.dumps({"actions": actions}), handlers={n: imports + s for n, s in sources.items()}
    )
    cache = f"--cache-dir={project.root.parent / 'mypy-cache'}"
    done = project.run(
        BIN / "mypy", "--strict", "--explicit-package-bases", "--pretty", cache, "generated"
    )
    assert {
        name for name in sources if f"{name}.{name}" in done.stdout or f"{name}.py" in done.stdout
    } == set(WRONG)


def test_the_reference_shows_a_named_types_constraints_and_default(project):
    project.build("""
    types: {Size: {type: integer, minimum: 1, default: 5}}
    actions: {act: {description: D., caller: anyone, readOnly: true, input: {size: Size}}}
    """)
    reference = (project.root / "generated/demo/README.md").read_text()
    assert "`integer` `minimum: 1` `default: 5`" in reference


NEW_NAMES = """
settings: {url: string}
upstreams: {api: {url: "{settings.url}"}}
types:
  Settings: {fields: {theme: string}}
  File: {fields: {path: string}}
  Plain: {schema: {allOf: [{properties: {TypedDict: {type: string}}}]}}
actions:
  read:
    description: D.
    caller: anyone
    readOnly: false
    approval: always
    question: {from: handler}
    input: {settings: Settings, own: File, plain: Plain}
    success: {body: text, attached: file}
  fetch: {description: D., caller: anyone, readOnly: true, http: {request: GET /}}
"""


def test_a_users_names_win_over_ours_and_each_stub_has_what_its_action_needs(project):
    project.build(NEW_NAMES).write(
        "generated/uses.py",
        """
        from typing import assert_type

        import actionspec

        from .demo import context, models


        def use(ctx: context.Context, given: models.ReadInput, got: models.ReadSuccess) -> None:
            assert_type(ctx.settings.url, str)
            assert_type(given.settings.theme, str)
            assert_type(given.own.path, str)
            assert_type(got.body, str)
            assert_type(got.attached, actionspec.File)
        """,
    )
    assert project.complaints() == ""
    assert callable(project.module("demo.handlers.read").question)
    assert not (project.root / "generated/demo/handlers/fetch.py").exists()


ONLY_REQUESTS = """
settings: {url: string}
upstreams: {api: {url: "{settings.url}"}}
types:
  User: {fields: {id: {type: string, pattern: ^u}}}
  Team: {fields: {id: {type: string, pattern: ^t}}}
actions:
  owners:
    description: D.
    caller: anyone
    readOnly: true
    input: {of: User | Team}
    success: list<User | Team>
    http: {request: POST /, body: [of]}
"""
AROUND = """
async def around(call, proceed):
    return [{"id": f"t {type(call.input.of).__name__} {type(call.ctx.settings).__name__}"}]
"""


@pytest.mark.anyio
async def test_a_server_without_handlers_imports_its_models_only_for_a_hook(project):
    assert project.build(ONLY_REQUESTS).complaints() == ""
    project.build(hooks=AROUND)
    settings = {"url": "http://127.0.0.1:9"}
    async with Harness(project.server, settings=settings) as host:
        models = project.module("demo").__name__ + ".models"
        assert list(await host.list_tools()) == ["owners"]
        assert models not in sys.modules
        reply = await host.call("owners", {"of": {"id": "t1"}})
    assert json.loads(reply.text) == [{"id": "t Team Settings"}]
