"""`approvals`: deciding, in a terminal, the requests that wait in the store."""

import asyncio
import os
import sys

import click

from ..pipeline.approvals import Approvals, WaitingRequest
from ..pipeline.question import one_line
from ..pipeline.store import MEMORY, Store, StoreError, absolute, create_store, default_path
from .options import ENV_FILE, STORE
from .package import GeneratedPackage


@click.command(params=[*STORE, ENV_FILE])
@click.pass_obj
def approvals(package: GeneratedPackage, store: str | None, trust_store: bool) -> None:
    """List the calls that wait for approval, and ask about each."""
    # An agent's shell has no terminal, so it cannot approve its own calls by piping a yes.
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.ClickException("this asks a person, so it needs a terminal")
    if store == MEMORY:
        raise click.UsageError("only the server itself can read a store in its memory")
    actions = [a for a in package.contract.actions.values() if a.approval != "never"]
    if not actions:
        raise click.ClickException("no action of this server has `approval`")
    location = absolute(store or str(default_path(package.folder)))
    # Opening would create it, and then say that nothing waits.
    if os.path.isabs(location) and not os.path.exists(location):
        raise click.ClickException(f"there is no store at {location}; give the server's --store")
    try:
        opened = create_store(location, actions, trusted=trust_store)
        _ask_about_each(opened, package.contract.server.name)
    except (ValueError, StoreError) as error:
        raise click.ClickException(str(error)) from None


def _ask_about_each(store: Store, server: str) -> None:
    requests = Approvals(store, server)
    # Prompts are outside the event loop, where Ctrl-C interrupts them.
    with asyncio.Runner() as runner:
        try:
            runner.run(store.check())
            waiting = runner.run(requests.waiting())
            click.echo("Waiting for approval:" if waiting else "Nothing waits for approval.")
            for number, request in enumerate(waiting, 1):
                click.echo(f"  {number}. {request.question.heading}")
            for number, request in enumerate(waiting, 1):
                if (answer := _ask(number, request)) is None:
                    continue
                approved, reason = answer
                if runner.run(requests.decide(request.id, approved, reason=reason)):
                    click.echo("Approved. The call can run once." if approved else "Declined.")
                else:
                    click.echo("Nothing was decided: it has expired, or was decided elsewhere.")
        finally:
            runner.run(store.close())


def _ask(number: int, request: WaitingRequest) -> tuple[bool, str] | None:
    """Whether it is approved, and the reason for a no. None leaves it waiting."""
    click.echo(f"\n{number}. {request.question.text}")
    who = request.asked_by + (f" of {one_line(request.tenant)}" if request.tenant else "")
    click.echo(f"Asked by {who} through {request.client}; {request.time_left} left.")
    if request.is_repeat:
        click.echo("The same call was approved a short while ago. Approving runs it again.")
    if request.approver_scopes:
        click.echo("A second person must decide this one, on the approval page.")
        return None
    answers = click.Choice(["y", "yes", "n", "no", "skip"], case_sensitive=False)
    answer = click.prompt("Approve? (yes, no or skip)", "skip", type=answers, show_choices=False)
    if answer == "skip":
        return None
    if answer.startswith("y"):
        return True, ""
    return False, click.prompt("Reason (optional)", "", show_default=False)
