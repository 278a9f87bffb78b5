"""`call <action>`: one call from a shell, in this process or to a running server."""

import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread
import click

from ..client import Connection, InProcess, McpHttp
from ..contract import no_such_action
from ..pipeline.calls import ApprovalRequest, Ask, Success, approve
from ..schema.part import Part
from ..surfaces.streams import claim_stdout
from ..wire.bearer import TOKEN
from .flags import Flag, flags_of
from .guard import Guard
from .package import Package, caller_from

_OWN = [
    click.Option(["--input"], metavar="JSON", help="All arguments: JSON, a file, or - for stdin."),
    click.Option(["--caller"], metavar="ID", help="Who to call as."),
    click.Option(["--scope"], multiple=True, help="A scope that the caller has."),
    click.Option(["--yes"], is_flag=True, help="Approve without asking."),
    click.Option(["--url"], help="A running server's MCP URL. The token is $ACTIONSPEC_TOKEN."),
]


class _Actions(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(ctx.obj.contract.actions)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        actions = ctx.obj.contract.actions
        if cmd_name not in actions:
            raise click.UsageError(no_such_action(cmd_name, actions), ctx)
        flags = flags_of(Part(actions[cmd_name].input))
        options = [option for flag in flags for option in flag.options]
        taken = {spelling for option in options for spelling in option.opts}
        displaced = ", ".join(own.opts[0] for own in _OWN if own.opts[0] in taken)
        return click.Command(
            cmd_name,
            help=actions[cmd_name].description,
            params=[*options, *(own for own in _OWN if own.opts[0] not in taken)],
            epilog=displaced and f"Give this command's own {displaced} before the action's name.",
            callback=partial(_run, ctx.obj, cmd_name, flags, ctx.params),
        )


call = _Actions(
    "call",
    params=list(_OWN),
    subcommand_metavar="ACTION [FLAGS]...",
    help="Call one action. The result goes to stdout; an error goes to stderr, with exit 1.",
)


def _run(
    package: Package, name: str, flags: list[Flag], before: dict[str, Any], **given: Any
) -> None:
    own = {key: given.get(key) or value for key, value in before.items()}
    caller = caller_from(own["caller"], own["scope"])
    if caller and own["url"]:
        raise click.UsageError("a running server takes a token, not --caller; set ACTIONSPEC_TOKEN")
    arguments = _read_input(own["input"])
    if fields := dict(pair for flag in flags for pair in flag.read(given)):
        if not isinstance(arguments, dict):
            raise click.UsageError("with field flags, --input must be a JSON object")
        arguments |= fields
    on_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    ask: Ask | None = approve if own["yes"] else _prompt if on_terminal else None
    stdout = claim_stdout()
    guard = Guard("warning")
    guard.status = 1

    async def call_through(connection: Connection) -> None:
        try:
            async with connection.open(can_ask=ask is not None) as send:
                guard.ready()
                outcome = await send(name, package.contract.actions[name], arguments, ask)
        except ConnectionError as error:
            click.echo(f"Error: {error}", err=True)
            return
        if isinstance(outcome, Success):
            guard.status = 0
            # The call has run, whether or not `| head` reads all of its result.
            with suppress(BrokenPipeError), stdout:
                stdout.write(outcome.text.encode() + b"\n")
        else:
            click.echo(outcome.text.encode(), err=True)

    def prepare() -> Callable[[], Awaitable[None]]:
        if own["url"]:
            return partial(call_through, McpHttp(own["url"], token=os.environ.get(TOKEN)))
        server = package.create_server(store=os.environ.get("ACTIONSPEC_STORE") or None)
        return partial(call_through, InProcess(server, caller=caller, surface="cli"))

    guard.run(prepare)


def _read_input(source: str | None) -> Any:
    if source is None:
        return {}
    try:
        if source.lstrip().startswith(("{", "[")):
            return json.loads(source)
        return json.loads(sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes())
    except OSError as error:
        raise click.UsageError(f"--input is neither JSON nor a readable file: {error}") from None
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--input is not JSON: {error}") from None


async def _prompt(request: ApprovalRequest) -> bool:
    click.echo(f"{request.message}\nApprove? [y/N]: ", nl=False, err=True)
    # After Ctrl-C the thread is still reading, and Python aborts at exit if it holds stdin's lock.
    line = await anyio.to_thread.run_sync(os.read, sys.stdin.fileno(), 4096, abandon_on_cancel=True)
    return line.strip().lower() in (b"y", b"yes")
