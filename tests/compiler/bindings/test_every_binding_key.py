"""Each key of a binding is checked, known to editors, shown in the README and diffed."""

import jsonschema
import pytest
import yaml

from actionspec_codegen.diagnostics import SpecError
from actionspec_codegen.render import render
from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.sides import of_spec
from actionspec_codegen.spec.keys import editor_schema
from support.project import spec_of

SPEC = """
server: {tenant: "{caller.claims.org}"}
settings: {db: {type: string, secret: true}}
upstreams:
  api:
    url: https://api.example
    tls: {ca: ca.pem, cert: cert.pem, key: key.pem}
    lenient: true
    selectFields: true
    failWhen: {field: "{body.ok}", is: false, reason: "{body.error}"}
  files: {command: [node, files.js], env: {ROOT: reports}}
databases:
  shop: {engine: postgres, url: "{settings.db}", set: {app.org: "{caller.tenant}"}}
errors: {Gone: {message: Gone.}}
x-keys: &keys {description: Act., caller: authenticated, readOnly: true}
actions:
  request:
    <<: *keys
    input: {"text?": string}
    success: {"items?": any}
    http: {upstream: api, request: POST /find, body: [text], optionalBody: true, omit: [items.raw]}
  statements:
    <<: *keys
    success: {rows: list<object>, "next?": string}
    errors: [Gone]
    sql:
      query: [{query: SELECT 1, optional: true}, SELECT id FROM orders]
      page: {by: [id], size: 5}
      maxRows: 70
      errors: {none: Gone}
      result: {rows: "{rows}", next: "{next}"}
  forwarded:
    <<: *keys
    success: text
    mcp: {upstream: files, tool: read, arguments: {path: summary.md}}
"""
EDITS = [
    ("ca", "ca.pem", "other.pem", "security"),
    ("cert", "cert.pem", "other.pem", "security"),
    ("key", "key.pem", "other.pem", "security"),
    ("lenient", "true", "false", "caution"),
    ("selectFields", "true", "false", "caution"),
    ("field", '"{body.ok}"', '"{body.done}"', "caution"),
    ("is", "false", "0", "caution"),
    ("reason", '"{body.error}"', '"{body.why}"', "caution"),
    ("command", "[node, files.js]", "[node, other.js]", "security"),
    ("env", "{ROOT: reports}", "{HOME: reports}", "security"),
    ("url", '"{settings.db}"', "postgresql://db/shop", "security"),
    ("set", '{app.org: "{caller.tenant}"}', '{app.org: "{caller.id}"}', "security"),
    ("optionalBody", "true", "false", "caution"),
    ("omit", "[items.raw]", "[items.other]", "security"),
    ("optional", "true", "false", "caution"),
    ("by", "[id]", "[id desc]", "caution"),
    ("size", "5", "6", "caution"),
    ("maxRows", "70", "80", "caution"),
    ("errors", "{none: Gone}", "{unique: Gone}", "caution"),
    ("tool", "read", "write", "security"),
    ("arguments", "{path: summary.md}", "{path: other.md}", "security"),
]
EDITOR = jsonschema.Draft202012Validator(editor_schema())


@pytest.fixture(scope="module")
def before():
    spec = spec_of(SPEC)
    return of_spec(spec), render(spec).generated["README.md"]


@pytest.mark.parametrize(("key", "old", "new", "level"), EDITS, ids=[edit[0] for edit in EDITS])
def test_a_key_is_checked_documented_and_diffed(before, key, old, new, level):
    side, readme = before
    edited = SPEC.replace(f"{key}: {old}", f"{key}: {new}")
    EDITOR.validate(yaml.safe_load(edited))
    spec = spec_of(edited)
    assert render(spec).generated["README.md"] != readme
    findings = diff([side], [of_spec(spec)], {}).findings
    assert level in [finding.rule.level for finding in findings]

    misspelt = SPEC.replace(f"{key}: {old}", f"{key}x: {old}")
    assert not EDITOR.is_valid(yaml.safe_load(misspelt))
    with pytest.raises(SpecError, match=f"no key `{key}x`"):
        spec_of(misspelt)
