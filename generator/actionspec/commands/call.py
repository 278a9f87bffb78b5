"""`call <action>`: one call from a shell, in this process or to a running server."""

import asyncio
import json
import os
import shlex
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio.to_thread
import click
from click.core import ParameterSource

from .. import jsontext
from ..client import Connection, InProcess, McpHttp
from ..client.bearer import TOKEN
from ..contract import Action, Contract, current_name, no_such_action
from ..contract.access import access_error
from ..pipeline.calls import ApprovalRequest, Ask, Success, approve
from ..pipeline.server import Server
from ..pipeline.store import MEMORY, needs_store
from ..schema.node import SchemaNode
from ..surfaces.pipes import claim_stdout, write_all
from ..surfaces.shutdown import Detached, drain
from .flags import Flag, flags_of, values_of
from .options import AUDIT, DRAIN, STORE, WithSettings, caller_from
from .package import GeneratedPackage
from .supervisor import Supervisor

_CALL_OPTIONS = [
    click.Option(["--input"], metavar="JSON", help="All arguments: JSON, a file, or - for stdin."),
    click.Option(["--caller"], metavar="ID", help="Who to call as."),
    click.Option(["--scope"], multiple=True, help="A scope that the caller has."),
    click.Option(["--claim"], metavar="KEY=VALUE", multiple=True, help="A claim of the caller."),
    click.Option(["--yes"], is_flag=True, help="Approve without asking."),
    click.Option(["--url"], help="A running server's MCP URL. The token is $ACTIONSPEC_TOKEN."),
    *STORE,
    AUDIT,
    DRAIN,
]
_SECONDS_TO_PRINT = 0.5


class _ActionCommand(WithSettings):
    """One action, which takes its fields and each flag of `call` that no field displaces."""

    names_variables = False


class _CallGroup(WithSettings, click.Group):
    """`call`, whose subcommands are the actions."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_callable(ctx.obj.contract))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        args = [current_name(_callable(ctx.obj.contract), args[0]), *args[1:]]
        if args[0] not in _callable(ctx.obj.contract):
            known = _names_to_suggest(ctx.obj.contract, ctx.params, args[1:])
            raise click.UsageError(no_such_action(args[0], known), ctx)
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        action = ctx.obj.contract.actions[cmd_name]
        flags = flags_of(SchemaNode(action.input))
        options = [option for flag in flags for option in flag.options]
        taken = {spelling for option in options for spelling in option.opts}
        displaced = ", ".join(own.opts[0] for own in self.params if own.opts[0] in taken)
        return _ActionCommand(
            cmd_name,
            help=jsontext.visible(action.served_description),
            params=[*options, *(own for own in _CALL_OPTIONS if own.opts[0] not in taken)],
            epilog=displaced and f"Give this command's own {displaced} before the action's name.",
            callback=partial(_run, cmd_name, flags),
            context_settings={"allow_extra_args": True},
        )


call = _CallGroup(
    "call",
    params=list(_CALL_OPTIONS),
    subcommand_metavar="ACTION [FLAGS]...",
    help="Call one action. The result goes to stdout; an error goes to stderr, with exit 1.",
)


def _run(name: str, flags: list[Flag], /, **given: Any) -> None:
    ctx = click.get_current_context()
    package: GeneratedPackage = ctx.obj
    action = package.contract.actions[name]
    if ctx.args:
        # click would quote the word, which may be the second half of a secret.
        which = "" if SchemaNode(action.input).reaches_secret else f" ({' '.join(ctx.args)})"
        raise click.UsageError(f"a value has no flag before it{which}; quote one that has spaces")
    own, typed = _own_options(ctx)
    caller = caller_from(own["caller"], own["scope"], own["claim"])
    if caller and own["url"]:
        raise click.UsageError("a running server takes a token, not --caller; set ACTIONSPEC_TOKEN")
    if own["url"] and (own["settings"] or typed & {"audit", "store"}):
        raise click.UsageError("a running server has its own settings, --store and --audit")
    arguments = _arguments(own["input"], values_of(flags, given))
    on_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    ask: Ask | None = approve if own["yes"] else _prompt if on_terminal else None
    supervisor = Supervisor("warning", own["drain_seconds"])
    supervisor.status = 1
    request = _Request(name, action, arguments, ask, supervisor, claim_stdout())
    # Scripts read the error's JSON from stderr, so only a person is told more.
    if not (action.public or caller or own["url"]) and sys.stderr.isatty():
        scopes = [word for scope in action.scopes for word in ("--scope", scope)]
        click.echo(f"note: say who calls, with {shlex.join(['--caller', 'ID', *scopes])}", err=True)

    def prepare() -> Callable[[], Awaitable[None]]:
        if own["url"]:
            return partial(request.send, McpHttp(own["url"], token=os.environ.get(TOKEN)))
        server = package.create_server(
            store=own["store"] if needs_store(action) else MEMORY,
            trust_store=own["trust_store"],
            audit=own["audit"],
            settings=own["settings"] or None,
        )
        connection = InProcess(server, caller=caller, surface="cli")
        return partial(request.send_and_drain, connection, server, own["drain_seconds"])

    supervisor.run(prepare)


@dataclass
class _Request:
    """The one call that this process makes, and where its outcome goes."""

    name: str
    action: Action
    arguments: Any
    ask: Ask | None
    supervisor: Supervisor
    stdout: int

    async def send(self, connection: Connection) -> None:
        try:
            async with connection.open(can_ask=self.ask is not None) as send:
                self.supervisor.ready()
                outcome = await send(self.name, self.action, self.arguments, self.ask)
        except ConnectionError as error:
            click.echo(f"Error: {error}", err=True)
            return
        if isinstance(outcome, Success):
            self.supervisor.status = 0
            # The call has run, whether or not `| head` reads all of its result.
            with suppress(BrokenPipeError):
                write_all(self.stdout, outcome.text.encode() + b"\n")
        else:
            click.echo(outcome.text.encode(), err=True)

    async def send_and_drain(
        self, connection: Connection, server: Server[Any], seconds: float
    ) -> None:
        """Let a write finish after a signal, as well as a thread that outlived its `timeout`."""
        cut = None
        try:
            async with server.running():
                sending = Detached(partial(self.send, connection))
                try:
                    await asyncio.wait([sending.task])
                finally:
                    cut = await drain(server, seconds)
                    with anyio.CancelScope(shield=True):
                        await asyncio.wait([sending.task], timeout=_SECONDS_TO_PRINT)
                    await sending.stop()
        finally:
            if cut:
                raise cut


def _own_options(ctx: click.Context) -> tuple[dict[str, Any], set[str]]:
    """The command's own options, from before the action or after it, and which were typed."""
    assert ctx.parent is not None
    own, typed = dict(ctx.parent.params), set()
    for level in (ctx.parent, ctx):
        for key in own.keys() & level.params.keys():
            source = level.get_parameter_source(key)
            if source is ParameterSource.COMMANDLINE:
                own[key] = level.params[key]
                typed.add(key)
            elif source is ParameterSource.ENVIRONMENT and key not in typed:
                # An `--env-file` after the action is read too late for the level above.
                own[key] = level.params[key]
    own["settings"] = ctx.parent.params["settings"] | ctx.params["settings"]
    return own, typed


def _callable(contract: Contract) -> dict[str, Action]:
    """The actions, less those that are only a resource or a prompt."""
    return {name: action for name, action in contract.actions.items() if action.tool}


def _names_to_suggest(contract: Contract, before: dict[str, Any], after: list[str]) -> list[str]:
    if contract.server.list_tools == "all":
        return list(_callable(contract))
    lenient = {"ignore_unknown_options": True, "resilient_parsing": True}
    given = (
        click.Command("", params=list(_CALL_OPTIONS))
        .make_context("", after, None, **lenient)
        .params
    )
    identity, scopes = (given.get(key) or before[key] for key in ("caller", "scope"))
    caller = caller_from(identity, scopes, ())
    return [
        name for name, action in _callable(contract).items() if not access_error(action, caller)
    ]


def _arguments(source: str | None, fields: dict[str, Any]) -> Any:
    """What `--input` holds, with the fields that flags gave laid over it."""
    arguments = {} if source is None else _read_input(source)
    if fields and not isinstance(arguments, dict):
        raise click.UsageError("with field flags, --input must be a JSON object")
    return arguments | fields if fields else arguments


def _read_input(source: str) -> Any:
    try:
        if source.lstrip().startswith(("{", "[")):
            return json.loads(source)
        return json.loads(sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes())
    except OSError as error:
        # The whole error would quote the text, which may be JSON with a secret and a typo.
        problem = f"--input is neither JSON nor a readable file: {error.strerror}"
        raise click.UsageError(problem) from None
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--input is not JSON: {error}") from None


async def _prompt(request: ApprovalRequest) -> bool:
    click.echo(f"{request.message}\nApprove? [y/N]: ", nl=False, err=True)
    # After Ctrl-C the thread is still reading, and Python aborts at exit if it holds stdin's lock.
    line = await anyio.to_thread.run_sync(os.read, sys.stdin.fileno(), 4096, abandon_on_cancel=True)
    return line.strip().lower() in (b"y", b"yes")
