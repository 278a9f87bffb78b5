"""What reaches the model in real hosts, each started from the entry that `config` prints."""

import functools
import re

import pytest

from support.needs import ROOT

from .conftest import PNG
from .conversation import APPROVED, DECLINED, converse
from .programs import PROGRAMS, Codex, GeminiCli, UnattendedClaudeCode, UnattendedCodex

TRANSPORTS = ("stdio", "http")
RUNS = [(program, transport) for program in PROGRAMS for transport in TRANSPORTS]
RUNS += [(GeminiCli, "http", "--no-sessions")]


@pytest.fixture(scope="module")
def transcript_of(notes, tmp_path_factory):
    @functools.cache
    def run(program, transport, *flags):
        return converse(notes, program, transport, tmp_path_factory.mktemp("run"), *flags)

    return run


@pytest.fixture(scope="module", params=RUNS, ids=lambda run: " ".join([run[0].name, *run[1:]]))
def run(request, transcript_of):
    return transcript_of(*request.param)


def results_arrive(run):
    return (
        "Shopping, in en" in run.received["result"].text
        and '["home","work"]' in run.received["list"].text
        and re.search(r"(?m)^(null|Done\.)$", run.received["empty result"].text)
        and not any(run.received[label].is_error for label in ("result", "list", "empty result"))
    )


def errors_arrive(run):
    # The count holds that an error is not shown twice.
    return (
        run.received["declared error"].text.count("There is no note 7.") == 1
        and run.received["invalid input"].text.count("is an unknown key") == 1
    )


def image_arrives(run):
    return PNG in run.received["image"].text and "Notes by day" in run.received["image"].text


def where_rules_are(run):
    note, payment = run.tools["get_note"], run.tools["quote_payment"]
    if note.schema["properties"]["id"].get("maximum") == 9999:
        return "in the schema" if "dependentSchemas" in payment.schema else None
    in_words = "at most 9999" in note.description and '"card": send `last4`' in payment.description
    return "in words" if in_words else None


def how_it_asks(run):
    both = [APPROVED, DECLINED]
    if list(run.forms) == both and not run.pages:
        return "a form"
    if run.pages == both and not run.forms:
        return "a link" if run.links else "the page opens"
    return None


def test_a_result_a_list_and_an_empty_result_reach_the_model(run):
    assert results_arrive(run), run.received


def test_a_declared_error_and_invalid_input_reach_the_model_once(run):
    assert errors_arrive(run), run.received


def test_an_image_reaches_the_model_with_the_fields_beside_it(run):
    assert image_arrives(run), run.received["image"]


def test_the_model_is_told_the_limits_and_variants_of_an_input(run):
    assert where_rules_are(run), run.tools


def test_a_secret_setting_reaches_the_server(run):
    assert "the key ends in xyz" in run.received["secret setting"].text


def test_an_approved_action_runs_exactly_once_and_a_declined_one_does_not(run):
    assert f"{APPROVED} is gone" in run.received[APPROVED].text
    assert "ApprovalDenied" in run.received[DECLINED].text
    # Over HTTP, these two writes show one sign-in that has two scopes.
    assert run.journal == ["ada added Ideas", f"ada deleted {APPROVED}"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_key_that_gemini_adds_to_a_call_is_dropped(transcript_of, transport):
    run = transcript_of(GeminiCli, transport)
    assert "wait_for_previous" in run.tools["get_note"].schema["properties"]
    assert "Shopping, in en" in run.received["added key"].text


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_form_in_codex_begins_at_no(transcript_of, transport):
    assert re.search(r"\u203a 2\. False", transcript_of(Codex, transport).forms[APPROVED])


@pytest.mark.parametrize("program", [UnattendedClaudeCode, UnattendedCodex])
def test_a_host_with_no_person_is_told_that_nobody_was_asked(transcript_of, program):
    run = transcript_of(program, "stdio")
    assert "nobody was asked" in run.received[APPROVED].text
    assert run.journal == ["ada added Ideas"]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_the_manual_says_what_these_runs_show(transcript_of, program):
    stdio, http = runs = [transcript_of(program, transport) for transport in TRANSPORTS]

    def on_both(check):
        return "yes" if all(map(check, runs)) else "no"

    assert manuals_column(program.title) == {
        "Version": program.version(),
        "Results, lists and empty results": on_both(results_arrive),
        "Errors and invalid input": on_both(errors_arrive),
        "An image beside fields": on_both(image_arrives),
        "An input's limits and variants": " or ".join(set(map(where_rules_are, runs))),
        "Approval on stdio": how_it_asks(stdio),
        "Approval over HTTP": how_it_asks(http),
        "Signs in by itself": "yes" if program.login and http.journal else "no",
    }


def manuals_column(title):
    page = (ROOT / "docs" / "hosts.md").read_text(encoding="utf-8")
    section = page.partition("## What works")[2].partition("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| ")]
    titles, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: row[titles.index(title)] for row in rows}
