"""`stdio` and `http`."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ..pipeline.server import Server
from ..surfaces.pipes import claim_stdin, claim_stdout
from .metrics import Metrics
from .options import IDENTITY, SERVING, STDIO, WithSettings, caller_from, option
from .package import GeneratedPackage
from .supervisor import Supervisor

_HTTP = [
    option("--host", default="127.0.0.1", help="The address to listen on."),
    option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port."),
    option("--path", default="/mcp", help="Where MCP is served."),
    option("--allow-origin", "allow_origins", multiple=True, help="A web page that may call."),
    option("--allow-host", "allow_hosts", multiple=True, help="A name that this server goes by."),
    option(
        "--tokens",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A JSON file of fixed tokens, for development.",
    ),
    option("--issuer", metavar="URL", help="The OAuth issuer whose tokens are accepted."),
    option("--resource", metavar="URL", help="The URL at which clients reach MCP here."),
    option("--audience", help="The `aud` of tokens, if the issuer does not use the resource."),
    option(
        "--scope-claim",
        "scope_claims",
        metavar="NAME",
        multiple=True,
        help="A claim that holds scopes, in place of `scope` and `scp`.",
    ),
    option("--scope-prefix", default="", help="What the issuer wants before each scope's name."),
    option(
        "--first-scope",
        "first_scopes",
        metavar="SCOPE",
        multiple=True,
        help="A scope that clients ask for at sign-in, in place of all that the actions need.",
    ),
    option("--require-sign-in", is_flag=True, help="Challenge every request that has no token."),
    option(
        "--approval-client-id",
        metavar="ID",
        help="Serve the approval page, which signs people in as this client of the issuer. "
        "Its secret, if it has one, is $ACTIONSPEC_APPROVAL_CLIENT_SECRET.",
    ),
    option("--rest", is_flag=True, help="Also serve POST /api/<action> and /openapi.json."),
    option(
        "--sessions/--no-sessions",
        default=None,
        help="Keep sessions for the 2025 revisions. On, unless the store is a Redis.",
    ),
    option(
        "--trust-proxy",
        "trust_proxies",
        metavar="ADDRESS",
        multiple=True,
        help="A proxy whose X-Forwarded-For is believed.",
    ),
    click.Option(["--standby"], is_flag=True, hidden=True),
    option(
        "--keep-alive-seconds",
        type=click.IntRange(1),
        default=75,
        help="How long an idle connection stays open. Keep it above the balancer's.",
    ),
]


def _take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names}


def _supervisor(options: dict[str, Any]) -> Supervisor:
    own = _take(options, "log_level", "log_format", "exit_on_stray_error")
    return Supervisor(drain_seconds=options["drain_seconds"], **own)


def _server(package: GeneratedPackage, options: dict[str, Any]) -> Server[Any]:
    """Make the server, and take the options that it uses out of `options`."""
    return package.create_server(
        **_take(
            options,
            "read_only",
            "store",
            "trust_store",
            "approval_seconds",
            "wait_seconds",
            "max_calls",
            "audit",
        ),
        actions=options.pop("actions") or None,
        settings=options.pop("settings") or None,
        search=False if options.pop("no_search") else None,
    )


def _metrics(server: Server[Any], host: str, port: int | None) -> Callable[[], None]:
    """Measure the calls if there is a port, and give the function that starts to listen there."""
    if port is None:
        return lambda: None
    metrics = Metrics(server.contract.server.name, server.contract.server.version)
    return lambda: metrics.serve(host, port)


@click.command(cls=WithSettings, params=[*IDENTITY, *STDIO, *SERVING])
@click.pass_obj
def stdio(package: GeneratedPackage, /, **options: Any) -> None:
    """Serve MCP on stdin and stdout."""
    caller = caller_from(*_take(options, "caller", "scopes", "claims").values())
    claim_stdin()
    claim_stdout()
    supervisor = _supervisor(options)

    def prepare() -> Callable[[], Awaitable[None]]:
        from ..surfaces.stdio import serve_stdio

        server = _server(package, options)
        _metrics(server, "127.0.0.1", options.pop("metrics_port"))()
        return lambda: serve_stdio(
            server,
            caller=caller,
            ready=lambda: supervisor.ready("stdio"),
            closing=supervisor.stopping,
            **options,
        )

    supervisor.run(prepare)


@click.command(cls=WithSettings, params=[*_HTTP, *SERVING])
@click.pass_obj
def http(package: GeneratedPackage, /, tokens: Path | None, standby: bool, **options: Any) -> None:
    """Serve MCP over HTTP."""
    supervisor = _supervisor(options)
    listening = _take(options, "host", "port", "trust_proxies", "keep_alive_seconds")
    options["allow_hosts"] += (listening["host"],)

    def prepare() -> Callable[[], Awaitable[None]]:
        from ..http import HttpApp, serve_http
        from ..http.auth.tokens import read_tokens

        server = _server(package, options)
        serve_metrics = _metrics(server, listening["host"], options.pop("metrics_port"))
        app = HttpApp(server, tokens=read_tokens(tokens) if tokens else None, **options)

        async def serve() -> None:
            # With the services open first, a fault in them shows before the ports are taken over.
            async with server.running() if standby else nullcontext():
                if standby:
                    await supervisor.stand_by()
                serve_metrics()
                await serve_http(app, ready=supervisor.ready, **listening)

        return serve

    supervisor.run(prepare)
