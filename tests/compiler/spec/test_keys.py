"""The table of keys, and what each key of a server or an action builds into."""

import json
import re

import jsonschema
import pytest
import yaml
from openapi_spec_validator import validate

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.render import render
from actionspec_codegen.spec.keys import ACTION, ERROR, SERVER, editor_schema
from support.project import spec_of

EVERY_KEY = """
server:
  name: forge
  version: 2.0.0
  title: Forge
  description: A forge.
  instructions: Look first.
  websiteUrl: https://forge.example
  icons: [{src: "https://forge.example/icon.png"}]
  extensions: {example/colours: {}}
  ignoreArguments: [name]
  listTools: permitted
  repairArguments: true
  maxResultBytes: 100000
  search: true
  tenant: "{caller.claims.org}"
  lint: {ignore: [no-title], hosts: [cursor]}
settings:
  base_url: {type: uri, description: Where the API is., default: "https://inside.example"}
  token: {type: string, secret: true}
upstreams:
  forge: {url: "{settings.base_url}", headers: {Authorization: "token {settings.token}"}}
databases:
  files: {engine: sqlite, url: files.db}
errors:
  Taken:
    message: "{name} is taken, {caller.id}, at {settings.base_url}."
    description: The name is in use.
    hint: Choose another.
    suggestedTool: create_user
    suggestedArgs: {name: "{name}2"}
    status: 409
    fields: {name: string}
actions:
  create_user:
    title: Create
    aliases: [add_user]
    description: Create an account.
    caller: {scopes: [admin]}
    readOnly: false
    approval: always
    question: Create the account {name}?
    idempotencyKey: request_id
    destructive: false
    idempotent: false
    openWorld: true
    rateLimit: 5 per minute
    timeout: 9
    maxResultBytes: 500
    deprecated: Use invite_user instead.
    task: required
    icons: [{src: "https://forge.example/user.png"}]
    meta: {owner: accounts}
    errors: [Taken]
    lint: {ignore: [no-title]}
    input: {name: string, password: {type: string, secret: true}, "request_id?": string}
    success: {id: integer}
    http: {request: POST /admin/users, body: [name, password]}
  readme:
    description: Read a file.
    caller: anyone
    readOnly: true
    resource: "forge://files/{+path}"
    prompt: true
    tool: false
    overflow: head
    input: {path: string}
    success: text
  count_files:
    description: Count the files.
    caller: anyone
    readOnly: true
    success: integer
    tool: false
    resource: "forge://count"
    sql: {query: SELECT count(*) FROM files}
  list_files:
    description: List the files.
    caller: anyone
    readOnly: true
    success: text
    tool: false
    resource: "forge://list"
    mcp: {tool: list_directory}
"""
READ = "actions:\n  act:\n    description: Acts.\n    caller: authenticated\n    readOnly: true\n"
WRITE = READ.replace("true", "false")
ASKS = f"{WRITE}    approval: always\n"
SECRET = "{type: string, secret: true}"


@pytest.fixture(scope="module")
def spec():
    return spec_of(EVERY_KEY)


@pytest.fixture(scope="module")
def files(spec):
    return render(spec).generated


def parts(document, section):
    return [document[section]] if section == "server" else list(document[section].values())


@pytest.mark.parametrize("table", [SERVER, ACTION, ERROR], ids=lambda table: table.what)
def test_each_key_has_a_contract_field_and_each_field_a_key(table):
    assert set(table.fields.values()) == {info.alias for info in table.model.model_fields.values()}


@pytest.mark.parametrize(
    ("section", "table"), [("server", SERVER), ("actions", ACTION), ("errors", ERROR)]
)
def test_every_key_reaches_the_contract(files, section, table):
    written = parts(yaml.safe_load(EVERY_KEY), section)
    built = parts(json.loads(files["contract.json"]), section)
    assert set().union(*written) == table.keys.keys(), "give a new key a use in EVERY_KEY"
    assert set().union(*built) == set(table.fields.values())


def test_every_key_completes_in_the_editor():
    editor = jsonschema.Draft202012Validator(editor_schema())
    editor.validate(yaml.safe_load(EVERY_KEY))
    assert not editor.is_valid(yaml.safe_load(EVERY_KEY.replace("task: required", "task: [a]")))
    for table in (SERVER, ACTION, ERROR):
        assert [name for name, key in table.keys.items() if "description" not in key.editor] == []


@pytest.mark.parametrize(
    "line",
    [
        "- A caller is shown only the actions that it may call",
        "- Arguments that a host has mangled are repaired",
        "- Largest result: 100,000 bytes",
        "- Hosts are shown tools that search",
        "| `base_url?` | `--base-url` | `DEMO_BASE_URL` | `uri` | Where the API is.",
        "| `token` |  | `DEMO_TOKEN` | `string` | `secret: true` |",
        "- `forge` at `{settings.base_url}`",
        "- Question: Create the account {name}?",
        "- Idempotency key: `request_id`",
        "- Deprecated: Use invite_user instead.",
        "- Runs as a task, for clients with tasks only",
        "`POST /admin/users`",
        "`ResultTooLarge`, `UpstreamFailed`",
        "| `password` | `string` | `secret: true` |",
        "- Resource: `forge://files/{+path}`",
        "- Offered as a prompt",
        "- Of a longer text, the head is kept",
        "- Not offered as a tool",
        "Returns `text`.",
        "Takes:\n\n| Field |",
    ],
)
def test_the_readme_says(files, line):
    assert line in files["README.md"]


def test_openapi_tells_callers_the_new_keys_and_errors_and_nothing_of_the_upstream(files):
    document = json.loads(files["openapi.json"])
    validate(document)
    [(path, item)] = document["paths"].items()
    operation = item["post"]
    assert (path, operation["deprecated"]) == ("/api/create_user", True)
    assert operation["description"] == "Create an account.\n\nDeprecated: Use invite_user instead."
    assert operation["x-actionspec"].items() >= {
        ("question", "Create the account {name}?"),
        ("idempotencyKey", "request_id"),
        ("maxResultBytes", 500),
        ("task", "required"),
    }
    assert "ResultTooLarge" in operation["responses"]["422"]["$ref"]
    assert "UpstreamFailed" in operation["responses"]["502"]["$ref"]
    assert document["x-actionspec"]["settings"] == {"base_url": "Where the API is.", "token": ""}
    assert document["x-actionspec"]["listTools"] == "permitted"
    assert "inside.example" not in files["openapi.json"]
    assert "/admin/users" not in files["openapi.json"]


def test_a_spec_without_the_new_keys_has_none_of_their_errors():
    text = render(spec_of(READ)).generated["openapi.json"]
    assert not any(tag in text for tag in ("ResultTooLarge", "UpstreamFailed", "StillRunning"))


def test_an_action_with_http_gets_no_handler(spec):
    assert [name for name in render(spec).stubs if "handlers/" in name] == [
        "handlers/__init__.py",
        "handlers/readme.py",
    ]


def test_a_declared_name_wins_over_a_new_built_in_one():
    spec = spec_of(
        f"{READ}    success: {{a: text, b: file, c: Settings}}\n    errors: [ResultTooLarge]\n"
        "    maxResultBytes: 9\n"
        + READ[9:].replace("act:", "search_actions:")
        + READ[9:].replace("act:", "wait_for_task:")
        + "types: {text: integer, file: boolean, Settings: number}\n"
        "errors: {ResultTooLarge: {message: Mine., status: 413}}\n"
    )
    fields = spec.contract.actions["act"].output["properties"]
    assert fields == {"a": {"type": "integer"}, "b": {"type": "boolean"}, "c": {"type": "number"}}
    document = json.loads(render(spec).generated["openapi.json"])
    validate(document)
    schemas = document["components"]["schemas"]
    assert "size" in schemas["error.ResultTooLarge"]["properties"]
    assert "size" not in schemas["ResultTooLarge"]["properties"]


def test_text_is_a_block_only_as_a_success_or_its_field():
    text, string = {"type": "string", "x-media": "text"}, {"type": "string"}
    action = spec_of(
        f"{READ}    input: {{patch: Diff}}\n"
        "    success: {diff: Diff, lines: list<text>, inner: {fields: {more: text}}}\n"
        "types: {Diff: text}"
    ).contract.actions["act"]
    fields = action.output["properties"]
    assert (fields["diff"], action.media_fields) == (text, {"diff": "text"})
    assert action.input["properties"]["patch"] == fields["lines"]["items"] == string
    assert fields["inner"]["properties"]["more"] == string
    assert "outputSchema" not in action.as_tool("act")


@pytest.mark.parametrize(
    "definition",
    [
        SECRET,
        "Password",
        "{type: Password, description: Mine.}",
        "list<Password>",
        "Password | null",
        "{type: string, nullable: true, secret: true}",
        "{type: list<string>, secret: true}",
        "{union: [integer, Password]}",
        "Chain",
        "{type: Tree, secret: true}",
        "{schema: {type: string}, secret: true}",
        "{schema: {properties: {a: {type: string, secret: true}}}}",
        "{schema: {$ref: '#a', $defs: {a: {$anchor: a, x-secret: true}}}}",
    ],
)
def test_however_a_secret_is_declared_no_question_can_show_it(definition):
    types = f"types:\n  Password: {SECRET}\n  Tree: list<Tree>\n"
    types += "  Chain: {fields: {next: Chain | null, key: Password}}\n"
    with pytest.raises(SpecError) as raised:
        spec_of(f"{ASKS}    question: Use {{x}}?\n    input:\n      x: {definition}\n{types}")
    assert [problem.code for problem in raised.value.diagnostics] == ["secret-shown"]


@pytest.mark.parametrize(
    "whole",
    [
        "{fields: {x: string}, secret: true}",
        "{schema: {type: object, properties: {x: {type: string}}}, secret: true}",
        "{by: k, secret: true, union: [{fields: {k: {enum: [a]}, x: string}}]}",
        "{by: k, union: [{secret: true, fields: {k: {enum: [a]}, x: string}}]}",
        f"{{by: k, union: [{{fields: {{k: {{enum: [a]}}, x: {SECRET}}}}}, {{open: true, fields: {{k: {{enum: [b]}}}}}}]}}",
    ],
)
def test_nor_can_it_show_a_field_of_a_secret_input(whole):
    with pytest.raises(SpecError, match="secret-shown"):
        spec_of(f"{ASKS}    question: Use {{x}}?\n    input: Whole\ntypes:\n  Whole: {whole}")


def header(schema):
    return f"{READ}    input:\n      x: {{schema: {{x-mcp-header: X, {schema}}}}}"


def error(lines, head=READ):
    return f"{head}    errors: [Oops]\nerrors:\n  Oops:\n    {lines}\n"


RESOURCE = f"{READ}    success: text\n    resource: "
PUBLIC = ASKS.replace("authenticated", "anyone")
HTTP = "    http: {request: POST /a}\nupstreams: {api: {url: 'https://api.example'}}"

# The spec, the code, the text that the carets start at, and words of the message or the fix.
CASES = [
    (f"{WRITE}    question: Sure?", "idle-key", "Sure?", "`approval: always`"),
    (
        f"{ASKS}    question: Drop {{nme}}?\n    input: {{name: string}}",
        "unknown-placeholder",
        "{nme}",
        "`name`?",
    ),
    (
        f"{ASKS}    question: At {{url}}?\nsettings: {{url: uri}}",
        "unknown-placeholder",
        "{url}",
        "`settings.url`?",
    ),
    (
        f"{ASKS}    question: At {{settings.url}}?",
        "unknown-placeholder",
        "{settings",
        "under `settings`",
    ),
    (
        f"{ASKS}    question: As {{caller.name}}?",
        "unknown-placeholder",
        "{caller",
        "{caller.claims.NAME}",
    ),
    (
        f"{PUBLIC}    question: As {{caller.id}}?",
        "public-caller",
        "{caller.id}",
        "`caller: authenticated`",
    ),
    (
        f"{ASKS}    question: With {{settings.key}}?\nsettings: {{key: {SECRET}}}",
        "secret-shown",
        "{settings",
        "remove",
    ),
    (f"{ASKS}    question: {{from: hook}}", "wrong-value", "hook", "`handler`"),
    (f"{ASKS}    question: {{from: handler}}\n{HTTP}", "no-handler", "{from", "placeholders"),
    (
        f"{WRITE}    approval: conditional\n{HTTP}",
        "no-handler",
        "conditional",
        "`approval: always`",
    ),
    (error("message: No, {caller.id}.", PUBLIC), "public-caller", "{caller.id}", "public action"),
    (
        error("message: No.\n    hint: Try {settings.key}.") + f"settings: {{key: {SECRET}}}",
        "secret-shown",
        "{settings",
        "secret",
    ),
    (
        error(f"message: No.\n    fields: {{key: {SECRET}}}"),
        "secret-shown",
        "Oops",
        "go to the caller",
    ),
    (
        f"{READ}    input: {{x: {{type: string, secret: true, default: abc}}}}",
        "secret-shown",
        "abc",
        "default",
    ),
    (
        f"{READ}    input: {{x: {{type: P, examples: [abc]}}}}\ntypes: {{P: {SECRET}}}",
        "secret-shown",
        "abc",
        "example",
    ),
    (
        f"{READ}    input: {{x: {{fields: {{a: {SECRET}}}, default: {{a: b}}}}}}",
        "secret-shown",
        "{a: b}",
        "default",
    ),
    (
        f"{READ}    input: {{x: {{type: P, secret: true}}}}\ntypes: {{P: {{type: string, default: abc}}}}",
        "secret-shown",
        "{type: P",
        "default",
    ),
    (
        f"{READ}    input: {{x: {{secret: true, fields: {{a: {{type: string, default: abc}}}}}}}}",
        "secret-shown",
        "{secret",
        "default",
    ),
    (
        f"{READ}    input: {{x: {{schema: {{secret: true, examples: [abc]}}}}}}",
        "secret-shown",
        "{schema",
        "example",
    ),
    (
        f"{READ}settings: {{key: {{type: string, secret: true, default: abc}}}}",
        "secret-shown",
        "abc",
        "variable",
    ),
    (
        f"{READ}    input: {{x: {{type: P, secret: false}}}}\ntypes: {{P: {SECRET}}}",
        "key-conflict",
        "false",
        "wherever",
    ),
    (
        f"{READ}settings: {{key: {{type: string, format: password, default: abc}}}}",
        *("secret-shown", "{key", "variable"),
    ),
    (header("type: string, secret: true"), "secret-shown", "x:", "x-mcp-header"),
    (header("type: number"), "bad-header", "x:", "string, integer or boolean"),
    (f"{WRITE}    idempotencyKey: id", "unknown-field", "id", "`id?: string`"),
    (
        f"{PUBLIC}    idempotencyKey: id\n    input: {{id: string}}",
        "public-caller",
        "id",
        "its caller",
    ),
    (
        f"{WRITE}    idempotencyKey: id\n    input: {{id: {{type: string, default: a}}}}",
        "idempotency-key",
        "id",
        "default",
    ),
    (
        f"{WRITE}    idempotencyKey: id\n    input: {{id: boolean}}",
        "idempotency-key",
        "id",
        "`string`",
    ),
    (f"{RESOURCE}issues/1", "wrong-value", "issues", "scheme"),
    (f"{RESOURCE}a://b/{{id", "bad-uri", "a://", "`{id}`"),
    (f"{RESOURCE}a://b/{{id}}", "unknown-field", "a://", "no field `id`"),
    (f"{RESOURCE}a://b\n    input: {{id: integer}}", "bad-uri", "a://", "required field `id`"),
    (f"{RESOURCE}a://b/{{id}}\n    input: {{id: {SECRET}}}", "secret-shown", "a://", "URI"),
    (f"{RESOURCE}a://b\n    approval: always", "key-conflict", "a://", "approval"),
    (f"{RESOURCE}a://b".replace("true", "false"), "key-conflict", "a://", "read-only"),
    (f"{READ}    resource: a://b", "missing-key", "a://", "`success`"),
    (
        f"{RESOURCE}a://{{x}}\n    input: {{x: string}}\n"
        + f"{RESOURCE[9:]}a://{{y}}\n    input: {{y: string}}".replace("act:", "bis:"),
        *("name-collision", "a://{y}", "same URIs"),
    ),
    (f"{READ}    prompt: true\n    success: string", "wrong-value", "true", "`success: text`"),
    (f"{READ}    tool: false", "key-conflict", "false", "`resource` or `prompt`"),
    (f"{RESOURCE}a://b\n    tool: false\n    task: yes", "key-conflict", "yes", "call of a tool"),
    (f"{RESOURCE}a://b\n    task: required", "key-conflict", "required", "`task: true`"),
    (
        error("message: No.\n    suggestedTool: act", f"{RESOURCE}a://b\n    tool: no\n"),
        "unknown-action",
        "act",
        "not offered",
    ),
    (f"{READ}    task: always", "wrong-value", "always", "true, false or required"),
    (
        READ.replace("act:", "read_action:") + "server: {search: true}",
        "reserved-name",
        "read_action",
        "`search: true`",
    ),
    (
        READ.replace("act:", "wait_for_task:") + "    task: true",
        "reserved-name",
        "wait_for_task",
        "with a task",
    ),
    (f"{READ}    maxResultBytes: 100kb", "wrong-value", "100kb", "bytes"),
    (f"{READ}server: {{listTools: allowed}}", "wrong-value", "allowed", "all, permitted"),
    (f"{READ}server: {{lint: {{hosts: [curser]}}}}", "wrong-value", "curser", "`cursor`?"),
    (f"{READ}settings: {{baseUrl: uri, base_url: uri}}", "name-collision", "base_url", "variable"),
    (f"{READ}settings: {{'a b': string}}", "bad-name", "'a b'", "flag"),
    (f"{READ}settings: {{logo: file}}", "media-place", "{logo", "whole success"),
    (f"{READ}    input: {{upload: file}}", "media-place", "{upload", "base64"),
]


@pytest.mark.parametrize(("text", "code", "at", "words"), CASES, ids=[case[1] for case in CASES])
def test_a_key_that_cannot_hold_is_reported_once_at_its_place(text, code, at, words):
    with pytest.raises(SpecError) as raised:
        spec_of(text)
    [problem] = raised.value.diagnostics
    assert problem.code == code
    assert problem.place.file.lines[problem.place.line - 1][problem.place.column - 1 :].startswith(
        at
    )
    assert words in f"{problem.message} {problem.fix}"


@pytest.mark.parametrize(
    "text",
    [
        f"{ASKS}    question: Drop {{name}} of {{caller.claims.a.b}}, {{{{sic}}}}?\n    input: {{name?: string}}",
        f"{ASKS}    question: As {{caller.id}}?\n    input: {{caller.id: string}}".replace(
            "authenticated", "anyone"
        ),
        f"{READ}    input: {{x: {{type: string, format: password, default: abc}}}}",
        f"{READ}    input: {{x: {{type: list<string>, secret: true, default: []}}}}",
        f"{WRITE}    idempotencyKey: id\n    input: {{id?: uuid | null}}",
        f"{RESOURCE}a://b/{{id}}{{?page}}\n    input: {{id: integer, page?: integer, more?: string}}",
        header("type: integer"),
        f"{READ}    input: {{action: string}}\nserver: {{ignoreArguments: [action]}}",
    ],
)
def test_this_builds(text):
    assert list(spec_of(text).contract.actions) == ["act"]


def test_a_declared_still_running_is_refused_only_beside_a_task():
    own = "errors: {StillRunning: {message: Mine.}}\n"
    assert "StillRunning" in spec_of(READ + own).contract.errors
    with pytest.raises(SpecError, match="comes with a task"):
        spec_of(READ + "    task: true\n" + own)


def test_the_readme_names_the_extras_that_the_package_needs(files):
    assert re.search(r"Install `actionspec\[(postgres,)?tasks\]`", files["README.md"])
    assert "Install `actionspec`," in render(spec_of(READ)).generated["README.md"]
