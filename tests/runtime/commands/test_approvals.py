import json
import os
import subprocess
import sys

import pytest

from support.approval_page import ADA_FLAGS, build_refunds, lines_of


def in_a_terminal(project, typed, *arguments, status=0):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed.encode())
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    done = subprocess.run(
        project.command(*arguments), cwd=project.root, timeout=60, check=False, **streams
    )
    screen = os.read(keyboard, 2**16).decode()
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == status, screen
    return screen


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_person_decides_what_waits_in_the_store(project):
    build_refunds(project)

    def call(order, action="refund", *flags):
        command = project.command("call", action, "--order", order, "--ledger=own", *ADA_FLAGS)
        done = project.run(*command, *flags)
        return json.loads(done.stdout or done.stderr)

    assert "no store at" in in_a_terminal(project, "", "approvals", "--store=typo", status=1)
    assert not list(project.root.glob("typo*"))
    assert call("small", "refund", "--amount=1", "--ledger=other") == {"refunded": "small"}
    assert "Nothing waits" in in_a_terminal(project, "", "approvals")
    orders = ["yes", "no", "later\x1b[2J"]
    asked = [*map(call, orders), call("large", "large_refund", "--yes")]
    assert [error["_tag"] for error in asked] == ["ApprovalRequired"] * 4
    answers = {"yes": "y\n", "no": "n\nToo much\n", "later": "\n"}
    # Requests of one second expire together, so their order is read first.
    listing = in_a_terminal(project, "\n\n\n", "approvals")
    typed = "".join(answers[o] for o in sorted(answers, key=lambda o: listing.index(f"order {o}")))
    screen = in_a_terminal(project, typed, "approvals")
    assert ("\x1b" in screen, "A second person must decide" in screen) == (False, True)
    assert "Asked by ada of acme through the command line" in screen
    assert lines_of(project.root / "own") == []
    assert call("yes") == {"refunded": "yes"}
    assert call("no")["reason"] == "Too much"
    assert call(orders[2])["_tag"] == call("large", "large_refund")["_tag"] == "ApprovalRequired"


def test_it_takes_no_answers_from_a_pipe(project):
    done = build_refunds(project).run(*project.command("approvals"), input="y\n")
    assert (done.returncode, "needs a terminal" in done.stderr) == (1, True)
