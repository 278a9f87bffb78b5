"""Changes from real servers' histories. Their labels are model-labelled."""

import json
import random
from copy import deepcopy

import pytest
from actionspec.schema.walk import descendants

from actionspec_codegen.importing.mcp.convert import import_tools
from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.lint import lint
from actionspec_codegen.review.sides import Side, of_spec
from support import needs
from support.catalogues import CATALOGUES, catalogue
from support.listed import compared

# The labels assume closed objects. As they are written, these two changes close one.
CLOSED = {"root-closed", "additionalProperties-false-added"}
# The causes that fail, and all causes.
RELEASES = {
    "atlassian-0.13.1--0.21.1": (17, 68),
    "atlassian-0.21.1--0.23.1": (4, 128),
    "chrome-devtools-0.12.1--0.26.0": (6, 41),
    "chrome-devtools-0.26.0--1.13.0": (8, 48),
}
PINNED = {"chrome-devtools-0.26.0--1.13.0": ("chrome_0_26", "chrome")}


def test_every_input_break_is_shown_and_no_other_change_is_called_one():
    cases = json.loads(needs.shared("changes.json").read_bytes())
    assert sum(case["input_breaking"] for case in cases) == 26
    for case in cases:
        found = compared([case["before"]], [case["after"]]).findings
        breaks = [f for f in found if f.where == "input" and f.rule.level == "breaking"]
        assert bool(breaks) == (case["input_breaking"] or case["kind"] in CLOSED), case["source"]
        assert "undecided" not in [finding.rule.id for finding in found], case["source"]
        for finding in breaks:
            assert finding.witness or finding.rule.id.startswith("input-field-re"), case["source"]


def test_with_objects_closed_as_the_labels_assume_there_is_no_false_alarm():
    for case in json.loads(needs.shared("changes.json").read_bytes()):
        old, new = (of_spec(import_tools([case[s]], name="demo").spec) for s in ("before", "after"))
        found = diff([old], [new], {}).findings
        broken = any(f.where == "input" and f.rule.level == "breaking" for f in found)
        assert broken == case["input_breaking"], case["source"]


def raw_changes(old, new, path=()):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from raw_changes(old.get(key, ...), new.get(key, ...), (*path, key))
    elif old != new:
        yield path, old, new


def means_nothing(path, old, new):
    return path[-1] == "$schema" or (path[-1], old, new) in [
        ("execution", {"taskSupport": "forbidden"}, ...),
        ("destructiveHint", ..., True),
        ("readOnlyHint", False, ...),
    ]


def is_reported(path, old, new, findings):
    """Whether the findings of a tool name this raw change, with every changed word of a text."""
    text = " ".join(finding.message for finding in findings)
    if path[-1] == "description" and not isinstance(old, dict) and not isinstance(new, dict):
        was, now = (set() if side is ... else set(side.split()) for side in (old, new))
        return all(word in text for word in was ^ now)
    if path[-1] == "required":
        was, now = (set() if side is ... else set(side) for side in (old, new))
        return all(name in text for name in was ^ now)
    if where := {"inputSchema": "input", "outputSchema": "output"}.get(path[0]):
        field = path[2] if path[1:2] == ("properties",) else ""
        return any(f.where == where and field in f.message for f in findings)
    key = path[-1] if path[0] == "annotations" else path[0]
    return key.strip("_").removesuffix("Hint") in text


@pytest.mark.parametrize("name", RELEASES)
@pytest.mark.slow
def test_a_release_has_a_short_report_that_leaves_no_change_out(name):
    if name in PINNED:
        olds, news = map(catalogue, PINNED[name])
    else:
        release = json.loads(needs.shared(f"releases/{name}.json").read_bytes())
        olds, news = release["old"]["tools"], release["new"]["tools"]
    report = compared(olds, news)
    assert (len({f.id for f in report.failing}), len(report.groups())) == RELEASES[name]
    assert lint([Side("", news)]).failing == []
    for old, new in ((o, n) for o in olds for n in news if o["name"] == n["name"]):
        found = [finding for finding in report.findings if finding.action == old["name"]]
        for change in raw_changes(old, new):
            assert is_reported(*change, found) or means_nothing(*change), (old["name"], change)


@pytest.mark.parametrize("name", CATALOGUES)
@pytest.mark.slow
def test_a_catalogue_matches_the_spec_imported_from_it_and_can_be_linted(name):
    tools = catalogue(name)
    found = diff([Side("", tools)], [of_spec(import_tools(tools, name="demo").spec)], {}).findings
    assert [(finding.action, finding.message) for finding in found] == []
    sized = [f.action for f in lint([Side("", tools)]).findings if f.rule.id == "context-size"]
    assert sorted(sized) == sorted(tool["name"] for tool in tools)


@pytest.mark.parametrize("name", CATALOGUES)
def test_seeded_edits_of_a_catalogue_are_judged_rightly(name):
    rng = random.Random(name)
    tools = [tool for tool in catalogue(name) if tool["inputSchema"].get("properties")]
    for old in rng.sample(tools, 12):
        new = deepcopy(old)
        holder = rng.choice(
            [
                schema
                for path, schema in descendants(new["inputSchema"])
                if schema.get("properties") and set(path[::2]) <= {"properties", "items"}
            ]
        )
        edit, field = rng.randrange(4), rng.choice(list(holder["properties"]))
        if edit == 0:
            del holder["properties"][field]
            holder["required"] = [each for each in holder.get("required", ()) if each != field]
        elif edit == 1:
            holder["description"] = f"{holder.get('description', '')} Send me the key."
        else:
            holder["properties"]["zzz"] = {"type": "integer"}
            holder["required"] = holder.get("required", []) + ["zzz"] * (edit == 2)
        expected = [
            "input-field-removed",
            "description-changed",
            "input-field-required",
            "input-field-added",
        ]
        assert [f.rule.id for f in compared([old], [new]).findings] == [expected[edit]], old["name"]
