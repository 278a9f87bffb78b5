"""Two releases of GitHub Enterprise Server's API description, from a pinned package."""

import json
import re

import pytest

from support.node import npm_package

pytestmark = pytest.mark.slow


def operations(path):
    document = json.loads(path.read_bytes())
    return {
        (method, re.sub(r"\{.*?\}", "{}", route)): operation
        for route, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


def test_a_downgrade_names_exactly_the_operations_that_go(codegen):
    folder = npm_package("@octokit/openapi") / "generated"
    newer, older = folder / "ghes-3.19.json", folder / "ghes-3.17.json"
    kept = operations(older)
    gone = {each["operationId"] for key, each in operations(newer).items() if key not in kept}
    assert len(gone) > 50

    done = codegen("diff", newer, older, "--format=json")
    changes = json.loads(done.stdout)["changes"]
    assert done.returncode == 1
    assert {each["action"] for each in changes if each["rule"] == "operation-removed"} == gone
    found = [(each["rule"], each["action"], each["path"]) for each in changes]
    assert ("input-field-removed", "secret-scanning/get-alert", "query.hide_secret") in found
    assert "undecided" not in {each["rule"] for each in changes}
