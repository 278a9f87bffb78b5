"""What a diff says of a change to `http` or `upstreams`."""

import copy
import json

import pytest

from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.sides import of_spec
from support.project import spec_of

SPEC = {
    "settings": {
        "url": {"type": "uri", "default": "https://a.example"},
        "token": {"type": "string", "secret": True},
    },
    "upstreams": {"api": {"url": "{settings.url}", "headers": {"X-Key": "{settings.token}"}}},
    "errors": {"Gone": {"message": "Gone."}},
    "actions": {
        "act": {
            "description": "Acts.",
            "caller": "authenticated",
            "readOnly": False,
            "input": {"id": "string"},
            "success": "any",
            "errors": ["Gone"],
            "http": {
                "upstream": "api",
                "request": "POST /{caller.claims.org}/{id}",
                "query": {"id": "{id}"},
                "body": {"owner": "{caller.id}", "id": "{id}"},
            },
        }
    },
}
HTTP, API = "actions.act.http", "upstreams.api"


def changed(path, value):
    spec = holder = copy.deepcopy(SPEC)
    *steps, last = path.split(".")
    for step in steps:
        holder = holder.setdefault(step, {})
    holder[last] = value
    if value is None:
        del holder[last]
    return spec


def findings(old, new):
    sides = [[of_spec(spec_of(json.dumps(spec)))] for spec in (old, new)]
    return diff(*sides, {}, alone=True).findings


@pytest.mark.parametrize(
    ("path", "value", "rule", "level"),
    [
        (HTTP, None, "destination-changed", "security"),
        (f"{HTTP}.request", "DELETE /{caller.claims.org}/{id}", "destination-changed", "security"),
        (f"{HTTP}.request", "POST /{caller.claims.team}/{id}", "destination-changed", "security"),
        (f"{HTTP}.path.id", {"value": "{id}", "style": "label"}, "destination-changed", "security"),
        (f"{HTTP}.query.action", "purge", "destination-changed", "security"),
        (f"{HTTP}.query.also", "{id}", "request-changed", "caution"),
        (f"{HTTP}.query.id", {"value": "{id}", "style": "json"}, "request-changed", "caution"),
        (f"{HTTP}.headers.Sudo", "{id}", "credentials-changed", "security"),
        (f"{HTTP}.cookies.sid", "{id}", "credentials-changed", "security"),
        (f"{HTTP}.body.note", "{settings.token}", "credentials-changed", "security"),
        (f"{HTTP}.body.owner", "{id}", "caller-placeholder-changed", "security"),
        (f"{HTTP}.body.owner", None, "caller-placeholder-changed", "security"),
        (f"{HTTP}.body.draft", True, "request-changed", "caution"),
        (f"{HTTP}.encoding", ["json", "multipart"], "request-changed", "caution"),
        (f"{HTTP}.encoding", "form", "request-changed", "caution"),
        (f"{HTTP}.result", "{body.data}", "answer-mapping-changed", "caution"),
        (f"{HTTP}.errors.404", "Gone", "answer-mapping-changed", "caution"),
        (f"{HTTP}.optionalBody", True, "request-changed", "caution"),
        (f"{HTTP}.failWhen", {"field": "{body.error}"}, "answer-mapping-changed", "caution"),
        (f"{API}.failWhen", {"field": "{body.ok}", "is": False}, "answer-mapping-changed", "caution"),
        (f"{API}.lenient", True, "answer-mapping-changed", "caution"),
        (f"{API}.selectFields", True, "answer-mapping-changed", "caution"),
        (f"{API}.tls.ca", "ca.pem", "credentials-changed", "security"),
        (f"{API}.url", "https://b.example", "destination-changed", "security"),
        (f"{API}.headers", None, "credentials-changed", "security"),
        (f"{API}.insecure", True, "credentials-changed", "security"),
        (f"{API}.auth.basic", {"username": "a", "password": "{settings.token}"}, "credentials-changed", "security"),
    ],
)  # fmt: skip
def test_a_change_and_its_undoing_are_one_finding_each(path, value, rule, level):
    for old, new in [(SPEC, changed(path, value)), (changed(path, value), SPEC)]:
        [finding] = findings(old, new)
        assert (finding.rule, finding.place is not None) == ((rule, level), True)


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        (None, ["user.email"], ["omission-added"]),
        (["user.email"], None, ["omission-dropped"]),
        (["user"], ["user.email"], ["omission-dropped"]),
        (["a", "b"], ["b", "a"], []),
    ],
)
def test_a_path_that_is_no_longer_omitted_is_a_security_change(old, new, rules):
    sides = [changed(f"{HTTP}.omit", paths) if paths else SPEC for paths in (old, new)]
    assert [finding.rule.id for finding in findings(*sides)] == rules


@pytest.mark.parametrize("holder", [API, HTTP])
def test_failing_on_null_differs_from_failing_on_any_value(holder):
    rule = {"field": "{body.data}"}
    sides = [changed(f"{holder}.failWhen", each) for each in (rule, rule | {"is": None})]
    assert [finding.rule.id for finding in findings(*sides)] == ["answer-mapping-changed"]


def test_a_new_default_for_an_upstreams_url_is_a_security_change():
    found = findings(SPEC, changed("settings.url.default", "https://b.example"))
    [finding] = [finding for finding in found if finding.rule.id == "destination-changed"]
    assert "from `https://a.example` to `https://b.example`" in finding.message


def test_a_new_upstream_needs_review_and_a_removed_one_does_not():
    more = changed("upstreams.other", {"url": "https://b.example"})
    assert [f.rule for f in findings(SPEC, more)] == [("upstream-added", "security")]
    assert [f.rule for f in findings(more, SPEC)] == [("upstream-removed", "safe")]


def test_another_spelling_of_the_same_request_is_no_change():
    same = changed(f"{HTTP}.query", ["id"])
    same["actions"]["act"]["http"] |= {"encoding": "json", "result": "{body}"}
    del same["actions"]["act"]["http"]["upstream"]
    assert not findings(SPEC, same)
