"""Changes from real servers' histories. Their labels are model-labelled."""

import json

import pytest
from actionspec.schema.validate import validator

from actionspec_codegen.importing import import_tools
from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.lint import lint
from actionspec_codegen.review.sides import Side, of_spec
from support import needs


def imported(tools):
    return import_tools(tools, name="demo").spec


def accepts(tool, arguments):
    (action,) = imported([tool]).contract.actions.values()
    return validator(action.input).is_valid(arguments)


def test_every_input_break_is_shown_and_no_other_change_is_called_one():
    cases = json.loads(needs.shared("changes.json").read_bytes())
    assert sum(case["input_breaking"] for case in cases) == 26
    for case in cases:
        found = diff([Side("", [case["before"]])], [Side("", [case["after"]])], {}).findings
        breaks = [f for f in found if f.where == "input" and f.rule.level == "breaking"]
        assert bool(breaks) == case["input_breaking"], case["source"]
        assert "undecided" not in [finding.rule.id for finding in found], case["source"]
        for finding in breaks:
            assert accepts(case["before"], finding.witness.value), case["source"]
            assert not accepts(case["after"], finding.witness.value), case["source"]


@pytest.mark.parametrize("name", ["github", "gitlab", "kubernetes", "posthog", "keboola", "dbt"])
def test_a_catalogue_matches_the_spec_imported_from_it_and_can_be_linted(name):
    tools = json.loads(needs.shared(f"catalogues/{name}.json").read_bytes())["tools"]
    found = diff([Side("", tools)], [of_spec(imported(tools))], {}).findings
    assert [(finding.action, finding.message) for finding in found] == []
    sized = [f.action for f in lint([Side("", tools)]).findings if f.rule.id == "context-size"]
    assert sorted(sized) == sorted(tool["name"] for tool in tools)
