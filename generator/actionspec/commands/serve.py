"""`stdio`, `http` and `config`."""

import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..surfaces.streams import abandon_stdout, claim_stdin, claim_stdout
from ..text.jsontext import MAX_REQUEST_BYTES
from .guard import Guard
from .package import Package, caller_from

F = TypeVar("F", bound=Callable[..., Any])


def _option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    """A flag that also reads its environment variable."""
    variable = "ACTIONSPEC_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(
        flag, *names, envvar=variable, show_envvar=True, show_default=True, **settings
    )


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


_identity: Callable[[Any], Any] = _together(
    _option("--caller", metavar="ID", help="Who the host acts for. Protected actions need one."),
    _option("--scope", "scopes", multiple=True, help="A scope that the caller has."),
)
_serving: Callable[[Any], Any] = _together(
    _option("--action", "actions", multiple=True, help="Serve only these actions."),
    _option("--read-only", is_flag=True, help="Serve only read-only actions."),
    _option("--store", metavar="URL", help="A Redis that replicas share. Needs ACTIONSPEC_SECRET."),
    _option(
        "--approval-seconds",
        type=click.IntRange(1),
        default=600,
        help="How long an approval can be answered.",
    ),
    _option(
        "--max-request-bytes",
        type=click.IntRange(1),
        default=MAX_REQUEST_BYTES,
        help="The largest request.",
    ),
    _option(
        "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"
    ),
    _option(
        "--exit-on-stray-error",
        is_flag=True,
        help="Exit 1 when a task or thread that nothing waits for fails.",
    ),
)


def _guard_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in ("log_level", "exit_on_stray_error")}


def _server_options(options: dict[str, Any]) -> dict[str, Any]:
    taken = {name: options.pop(name) for name in ("read_only", "store", "approval_seconds")}
    return taken | {"actions": options.pop("actions") or None}


@click.command()
@_identity
@_serving
@click.pass_obj
def stdio(package: Package, /, caller: str | None, scopes: tuple[str, ...], **options: Any) -> None:
    """Serve MCP on stdin and stdout."""
    who = caller_from(caller, scopes)
    claim_stdin()
    claim_stdout()
    guard = Guard(**_guard_options(options), on_signal=abandon_stdout)

    def prepare() -> Callable[[], Awaitable[None]]:
        from ..surfaces.stdio import serve_stdio

        server = package.create_server(**_server_options(options))
        return lambda: serve_stdio(
            server,
            caller=who,
            ready=lambda: guard.ready("stdio"),
            closing=guard.stopping,
            **options,
        )

    guard.run(prepare)


@click.command()
@_option("--host", default="127.0.0.1", help="The address to listen on.")
@_option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port.")
@_option("--path", default="/mcp", help="Where MCP is served.")
@_option(
    "--allow-origin", "allow_origins", multiple=True, help="A web page's origin that may call."
)
@_option("--allow-host", "allow_hosts", multiple=True, help="A name that this server goes by.")
@_option(
    "--tokens",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A JSON file of fixed tokens, for development.",
)
@_option("--issuer", metavar="URL", help="The OAuth issuer whose tokens are accepted.")
@_option("--resource", metavar="URL", help="The URL at which clients reach MCP here.")
@_option("--audience", help="The `aud` of tokens, if the issuer does not use the resource.")
@_option("--rest", is_flag=True, help="Also serve POST /api/<action> and /openapi.json.")
@_option(
    "--sessions/--no-sessions",
    default=None,
    help="Keep sessions for the 2025 revisions. On, unless there is a store.",
)
@_option(
    "--trust-proxy",
    "trust_proxies",
    metavar="ADDRESS",
    multiple=True,
    help="A proxy whose X-Forwarded-For is believed.",
)
@_serving
@click.pass_obj
def http(
    package: Package,
    /,
    host: str,
    port: int,
    tokens: Path | None,
    trust_proxies: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve MCP over HTTP."""
    guard = Guard(**_guard_options(options))

    def prepare() -> Callable[[], Awaitable[None]]:
        from ..http import HttpApp, serve_http
        from ..http.auth.tokens import read_tokens

        server = package.create_server(**_server_options(options))
        options["allow_hosts"] += (host,)
        app = HttpApp(server, tokens=read_tokens(tokens) if tokens else None, **options)
        return lambda: serve_http(
            app, host=host, port=port, trust_proxies=trust_proxies, ready=guard.ready
        )

    guard.run(prepare)


@click.command()
@_identity
@click.pass_obj
def config(package: Package, caller: str | None, scopes: tuple[str, ...]) -> None:
    """Print an MCP host's entry for this server. It works from any directory."""
    caller_from(caller, scopes)
    arguments = ["-m", package.name, "stdio", *(["--caller", caller] if caller else [])]
    arguments += [word for scope in scopes for word in ("--scope", scope)]
    root = package.folder.absolute().parents[package.name.count(".")]
    # With a safe path, a package of the same name in the host's directory cannot stand in.
    environment = {"PYTHONPATH": str(root), "PYTHONSAFEPATH": "1"}
    entry = {"command": sys.executable, "args": arguments, "env": environment}
    click.echo(json.dumps({"mcpServers": {package.contract.server.name: entry}}, indent=2))
