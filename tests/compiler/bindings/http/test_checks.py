"""What a build says of a wrong `http` or `upstreams`, and where."""

import json
import random

import pytest
from actionspec.schema.validate import validator

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.spec import read_spec
from actionspec_codegen.spec.keys import editor_schema
from support.needs import ROOT
from support.project import spec_of

UPSTREAM = '{url: "{settings.url}"}'


def spec(http, input="{}", upstream=UPSTREAM, caller="authenticated", more=""):
    return f"""
        settings: {{url: uri, token: {{type: string, secret: true}}, "extra?": string}}
        upstreams:
          api: {upstream}
        types:
          Open: {{fields: {{}}, open: true}}
        errors:
          Gone: {{message: Gone., fields: {{id: integer}}}}
        actions:
          act:
            description: Acts.
            caller: {caller}
            readOnly: true
            input: {input}
            http: {http}
            {more}
    """


def get(keys, input="{}", **options):
    return spec(f"{{request: GET /a, {keys}}}", input, **options)


def upstream(keys, **options):
    return spec("{request: GET /a}", upstream=f'{{url: "https://api.example", {keys}}}', **options)


def at(url):
    return spec(
        "{request: GET /a}", upstream=f'{{url: "{url}", query: {{key: "{{settings.token}}"}}}}'
    )


ID, MAYBE, SECRET = "{id: string}", '{"id?": integer}', "{id: {type: integer, secret: true}}"
GRANT = 'clientId: a, clientSecret: "{settings.token}"'
EXCHANGE = f"auth: {{tokenExchange: {{tokenUrl: /t, {GRANT}}}}}"
LISTED, TOTAL = "errors: [Gone]", "success: {total: integer}"

# The spec, the code, the text that the carets start at, and words of the message or the fix.
CASES = [
    (upstream("tls: {verify: false}"), "unknown-key", "verify", "always verified"),
    (upstream("tls: {key: a.key}"), "missing-key", "{key", "add `cert`"),
    (upstream('tls: {cert: "{caller.id}.pem"}'), "unknown-placeholder", '"{caller', "a setting"),
    (upstream('tls: {ca: "-----BEGIN CERTIFICATE"}'), "wrong-value", '"-----', "path of a file"),
    (upstream("failWhen: {is: false}"), "missing-key", "{is", "no `field`"),
    (upstream("failWhen: {field: ok}"), "wrong-value", "ok", "{body.ok}"),
    (get('failWhen: {field: "{body.a}", reason: "{settings.token}"}'), "secret-shown", "{settings.token}", "secret"),
    (get("lenient: true"), "unknown-key", "lenient", "key of the upstream"),
    (get("optionalBody: true"), "missing-key", "true", "has none"),
    (get("omit: [total]"), "wrong-value", "total", "no `success`"),
    (get("omit: [total]", more=TOTAL), "wrong-value", "total", "requires `total`"),
    (get('omit: ["a[*].b"]', more=TOTAL), "wrong-value", '"a[', "with dots"),
    (get("omit: [body.a]", more=TOTAL), "wrong-value", "body.a", "starts at the result"),
    (get('result: {"...": [1]}', more=TOTAL), "wrong-value", "[1]", "one placeholder"),
    (spec("{request: CONNECT /a}"), "bad-request", "CONNECT", "HTTP method"),
    (spec("{request: GTE /a}"), "bad-request", "GTE", "HTTP method"),
    (spec("{request: GET /a}", more="overflow: tail"), "key-conflict", "tail", "`text`"),
    (spec("{request: GET /a}", more="success: text\n            overflow: tail"), "idle-key", "tail", "`maxResultBytes`"),
    (spec("{query: []}"), "missing-key", "{query", "no `request`"),
    (spec("{request: GET /a, method: GET}"), "unknown-key", "method", "in one line"),
    (spec("{request: /a}"), "bad-request", "/a", "HTTP method"),
    (spec("{request: GET a}"), "bad-request", "GET", "starts with `/`"),
    (spec('{request: "GET https://a.example/b"}'), "bad-request", '"GET', "upstream's `url`"),
    (spec('{request: "GET /a?b=c"}'), "bad-request", '"GET', "under `query`"),
    (spec('{request: "GET /a#b"}'), "bad-request", '"GET', "fragment"),
    (spec('{request: "GET /a/{id"}'), "bad-request", '"GET', "no partner"),
    (spec("{request: GET /a/../b}"), "bad-request", "GET", "`..`"),
    (spec('{request: "GET /{rpeo}"}', "{repo: string}"), "unknown-placeholder", "{rpeo}", "`repo`"),
    (spec('{request: "GET /{id}"}', MAYBE), "optional-placeholder", "{id}", "required"),
    (spec('{request: "GET /{+id}"}', MAYBE), "optional-placeholder", "{+id}", "required"),
    (spec('{request: "GET /{caller.id}"}', caller="anyone"), "public-caller", "{caller", "public"),
    (get('path: {x: "{id}"}', ID), "unknown-placeholder", "{x:", "path has no `{x}`"),
    (get("upstream: apy"), "unknown-upstream", "apy", "one of api"),
    (spec("{request: GET /a}", ID), "unused-input", "{request", "`id`"),
    (get('result: {total: "{id}"}', ID, more=TOTAL), "unused-input", "{request", "`id`"),
    (spec("{request: GET /a}", "Open"), "unused-input", "{request", "would drop"),
    (get("query: [stat]", "{state: string}"), "unknown-placeholder", "stat", "`state`"),
    (get("query: {a: {id}}", ID), "unquoted-text", "id}", "quote"),
    (get('query: {a: "x{id}"}', MAYBE), "optional-placeholder", "{id}", "whole value"),
    (get('query: {a: {b: "{id}"}}', ID), "missing-key", "{b:", "deepObject"),
    (get('query: {a: {value: "{id}", style: matrix}}', ID), "wrong-value", "matrix", "form"),
    (get('headers: {Host: "{id}"}', ID), "reserved-name", "Host", "runtime sets"),
    (get('headers: {Cookie: "{id}"}', ID), "reserved-name", "Cookie", "`cookies`"),
    (get("headers: {A b: c}"), "bad-name", "A b", "no spaces"),
    (get("headers: {X-A: b, x-a: c}"), "duplicate-name", "x-a", "twice"),
    (get('headers: {X-A: "b\\nc"}'), "wrong-value", '"b', "line break"),
    (get('headers: {X-A: "b {id}"}', MAYBE), "optional-placeholder", "{id}", "whole value"),
    (get("query: [id]", ID, upstream='{url: "{settings.url}", query: {id: "{caller.id}"}}'), "name-collision", "id]", "must not replace"),
    (get("encoding: form"), "missing-key", "form", "has none"),
    (get("encoding: jsn, body: {}"), "wrong-value", "jsn", "`json`"),
    (get("body: id", ID), "wrong-value", "id", "`[id]`"),
    (get("encoding: [form, multipart], body: {}"), "wrong-value", "[form", "[json, multipart]"),
    (get('encoding: [json, multipart], body: "{id}"', "{id: object}"), "wrong-value", '"{id}"', "are files"),
    (get("encoding: text, body: [id]", ID), "wrong-value", "[id]", "one value"),
    (get('encoding: form, body: "{id}"', ID), "wrong-value", '"{id}"', "an object"),
    (get("bodyStyle: deepObject, body: {}"), "wrong-value", "deepObject", "`encoding: form`"),
    (get('encoding: multipart, body: {a: {value: "{id}", filename: b}}', ID), "missing-key", "b}", "`style: file`"),
    (get('body: {a: "{id}", fields: [id]}', ID), "ambiguous-value", "[id]", "quote the words"),
    (get('result: "{body.a}"'), "missing-key", '"{body', "no `success`"),
    (get("result: data", more=TOTAL), "wrong-value", "data", '"{body.data}"'),
    (get('result: {totl: "{body}"}', more=TOTAL), "unknown-key", "totl", "`total`"),
    (get("result: {}", more=TOTAL), "missing-key", "{}", "nothing fills `total`"),
    (get('result: {total: "{header.X}"}', more=TOTAL), "unknown-placeholder", "{header.X}", "names no"),
    (get('result: {total: "{settings.token}"}', more=TOTAL), "secret-shown", "{settings", "secret"),
    (get("errors: {200: Gone}", more=LISTED), "wrong-value", "200", "300 to 599"),
    (get("errors: {404: Gone}"), "unknown-error", "Gone", "action's own `errors`"),
    (get("errors: {404: Gone}", more=LISTED), "missing-key", "Gone", "no input has its name"),
    (get("query: [id], errors: {404: Gone}", MAYBE, more=LISTED), "missing-key", "Gone", "optional"),
    (get("query: [id], errors: {404: Gone}", ID, more=LISTED), "missing-key", "Gone", "another type"),
    (get("query: [id], errors: {404: Gone}", SECRET, more=LISTED), "secret-shown", "Gone", "secret"),
    (spec("{request: GET /a}", upstream="{}"), "missing-key", "{}", "no `url`"),
    (spec("{request: GET /a}", upstream="{url: {settings.url}}"), "unquoted-text", "settings", "quote"),
    (at("api.example"), "bad-url", '"api', "not an http or https URL"),
    (at("https://a:b@api.example"), "bad-url", '"https', "`auth`"),
    (at("https://{caller.claims.org}.example"), "bad-url", '"https', "only in the path"),
    (at("https://{id}.example"), "unknown-placeholder", "{id}", "names no"),
    (at("http://api.example"), "insecure-upstream", '"http', "`insecure: true`"),
    (upstream("auth: {bearer: a}"), "unknown-key", "bearer", "Authorization"),
    (upstream("auth: {}"), "wrong-value", "{}", "exactly one"),
    (upstream("auth: {basic: {username: a}}"), "missing-key", "{username", "no `password`"),
    (upstream(f'auth: {{clientCredentials: {{tokenUrl: "http://id.example", {GRANT}}}}}'), "insecure-upstream", '"http', "client secret"),
    (upstream(f'auth: {{clientCredentials: {{tokenUrl: "/{{caller.id}}", {GRANT}}}}}'), "unknown-placeholder", '"/', "`credentials` hook"),
    (upstream('headers: {Sudo: "{caller.id}"}', caller="anyone"), "public-caller", "{request", "needs the caller"),
    (upstream(EXCHANGE, caller="anyone"), "public-caller", "{request", "needs the caller"),
    (upstream(EXCHANGE, more="task: true"), "task-token", "{request", "does not keep"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "code", "start", "words"), CASES, ids=[c[3] for c in CASES])
def test_one_mistake_gets_one_located_message(text, code, start, words):
    with pytest.raises(SpecError) as raised:
        spec_of(text)
    [problem] = raised.value.diagnostics
    file, line, column, _ = problem.place
    assert (problem.code, words in f"{problem.message} {problem.fix}") == (code, True), problem
    assert file.lines[line - 1][column - 1 :].startswith(start), problem


def test_with_several_upstreams_a_request_names_one():
    with pytest.raises(SpecError, match="add `upstream:` with api or other"):
        spec_of(spec("{request: GET /a}", upstream=f"{UPSTREAM}\n          other: {UPSTREAM}"))


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ("{user: [id]}", {"user": {"id": "{id}"}}),
        ('{a: "{id}", fields: ["id"]}', {"a": "{id}", "fields": ["id"]}),
        ('["{id}", 1]', ["{id}", 1]),
        ('{value: "{id}", style: bold}', {"value": "{id}", "style": "bold"}),
    ],
)
def test_a_list_in_a_body_names_fields_only_if_it_holds_their_bare_names(body, read):
    assert spec_of(get(f"body: {body}", ID)).contract.actions["act"].http.body == read


def test_the_editor_takes_the_example_and_a_damaged_one_gets_only_diagnostics():
    import yaml

    whole = {}
    for path in sorted((ROOT / "specs/forge").iterdir()):
        whole |= yaml.safe_load(path.read_text())
    whole = json.loads(json.dumps(whole))
    assert validator(editor_schema()).is_valid(whole)

    strangers = [
        None,
        "",
        "{x",
        "{+}",
        "{body}",
        1,
        [],
        [[]],
        ["a"],
        {},
        {"value": []},
        {"error": {}},
    ]
    keys = [
        "path",
        "query",
        "headers",
        "cookies",
        "body",
        "result",
        "errors",
        "auth",
        "encoding",
        "url",
    ]
    rng, refused = random.Random(1), 0
    for _ in range(120):
        damaged = json.loads(json.dumps(whole))
        name = rng.choice(list(damaged["actions"]))
        damaged["actions"] = {n: damaged["actions"][n] for n in {name, "list_repos", "list_issues"}}
        holder = rng.choice(
            [damaged["upstreams"]["gitea"], *[damaged["actions"][name]["http"]] * 3]
        )
        stranger = rng.choice(strangers)
        holder[rng.choice([*holder, *keys])] = rng.choice(
            [stranger, {rng.choice(["404", "basic"]): stranger}]
        )
        try:
            read_spec("demo", {"demo.yaml": json.dumps(damaged).encode()})
        except SpecError:
            refused += 1
    assert 60 < refused < 120
