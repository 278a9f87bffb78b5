import json

import httpx2
import pytest
from openapi_spec_validator import validate

from support.needs import ROOT, program
from support.serving import TRACKER, TRACKER_OPTIONS, served

ADA = {"authorization": "Bearer ada"}
JSON, FORM = {"content-type": "application/json; charset=utf-8"}, {"content-type": "text/plain"}


@pytest.mark.parametrize(
    ("action", "headers", "body", "status"),
    [
        ("ship", FORM, "{", 401),
        ("audit", ADA | FORM, "{", 403),
        ("ship", ADA | FORM, "{", 415),
        ("ship", ADA | JSON, "{", 400),
        ("ship", ADA | JSON, "[]", 400),
        ("ship", ADA | JSON, "{}", 200),
        ("word", {}, "", 200),
        ("get", JSON, '{"id": 2}', 404),
        ("wrod", JSON, "{}", 404),
        ("refuse", {}, "", 422),
        ("crash", {}, "", 500),
        ("unwritten", {}, "", 501),
        ("slow", {}, "", 504),
    ],
)
def test_each_outcome_has_its_status(shop_server, action, headers, body, status):
    response = httpx2.post(f"{shop_server.root}/api/{action}", content=body, headers=headers)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")


def test_an_approval_token_works_once_for_its_own_call(shop_server):
    def cancel(number, **headers):
        return httpx2.post(
            f"{shop_server.root}/api/cancel", json={"id": number}, headers=ADA | headers
        )

    asked = cancel(1)
    token = {"approval-token": asked.headers["approval-token"]}
    statuses = [
        r.status_code for r in (asked, cancel(2, **token), cancel(1, **token), cancel(1, **token))
    ]
    assert statuses == [428, 403, 204, 403]


def test_rest_is_served_only_when_asked_for(project):
    project.write("tokens.json", "{}")
    command = [*TRACKER, "http", "--port", 0, "--tokens", project.root / "tokens.json"]
    with served(command, **TRACKER_OPTIONS) as server:
        assert httpx2.post(f"{server.root}/api/count_labels").status_code == 404


def test_the_committed_document_is_valid_and_is_the_one_served(shop, shop_server):
    committed = shop.json("generated/demo/openapi.json")
    assert httpx2.get(f"{shop_server.root}/openapi.json").json() == committed
    validate(committed)
    validate(json.loads((ROOT / "generated/tracker/openapi.json").read_bytes()))


def test_recursive_types_keep_their_references_in_the_document(project):
    project.build("""
    types: {Node: {fields: {next?: Node}}}
    errors: {Bad: {message: B., fields: {node: Node}}}
    actions: {a: {description: A., caller: anyone, readOnly: true, input: Node, success: Node, errors: [Bad]}}
    """)
    document = project.json("generated/demo/openapi.json")
    validate(document)
    reference = document["components"]["schemas"]["Node"]["properties"]["next"]
    assert reference == {"$ref": "#/components/schemas/Node"}


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_mismatch(project):
    schemathesis = program("schemathesis")
    scopes = ["issues:write", "issues:admin"]
    tokens = project.write("tokens.json", json.dumps({"t": {"id": "ada", "scopes": scopes}}))
    checks = ["not_a_server_error", "negative_data_rejection", "unsupported_method", "ignored_auth"]
    checks += [f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")]
    command = [*TRACKER, "http", "--port", 0, "--rest", "--tokens", tokens]
    with served(command, **TRACKER_OPTIONS) as server:
        done = project.run(
            *(
                schemathesis,
                "run",
                f"{server.root}/openapi.json",
                "--header=Authorization: Bearer t",
            ),
            *(
                "--seed=1",
                "--max-examples=40",
                "--phases=coverage,fuzzing",
                f"--checks={','.join(checks)}",
            ),
        )
    assert done.returncode == 0, done.stdout
    assert 'action=update_issue caller="ada" outcome=ok' in server.log
    assert "InternalError" not in server.log
