"""The options that several commands share, and a package's settings as options."""

from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Any

import click

from ..context import Caller
from ..jsontext import MAX_REQUEST_BYTES
from ..models.settings import flag_name, variable_name
from ..pipeline.approvals import APPROVAL_SECONDS, WAIT_SECONDS
from ..pipeline.in_flight import DRAIN_SECONDS, MAX_CALLS
from ..pipeline.store import absolute
from .env_file import load_env_file
from .flags import Flag, flag_for, values_of
from .package import GeneratedPackage


def option(flag: str, *names: str, **settings: Any) -> click.Option:
    """An option that also reads its environment variable."""
    variable = "ACTIONSPEC_" + flag.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.Option(
        [flag, *names], envvar=variable, show_envvar=True, show_default=True, **settings
    )


IDENTITY = [
    option("--caller", metavar="ID", help="Who the host acts for. Protected actions need one."),
    option("--scope", "scopes", multiple=True, help="A scope that the caller has."),
    option("--claim", "claims", metavar="KEY=VALUE", multiple=True, help="A claim of the caller."),
]
ENV_FILE = option(
    "--env-file",
    type=click.Path(readable=False, path_type=Path),
    # Other options read their variables after it.
    is_eager=True,
    expose_value=False,
    callback=load_env_file,
    help="A dotenv file with settings and ACTIONSPEC_ variables. The environment wins over it.",
)
AUDIT = option(
    "--audit",
    type=click.Path(dir_okay=False, readable=False, resolve_path=True, path_type=Path),
    help="Append a record of every call to this file.",
)
DRAIN = option(
    "--drain-seconds",
    type=click.FloatRange(0, 86400),
    default=DRAIN_SECONDS,
    metavar="SECONDS",
    help="How long writes in flight get to finish when the server stops.",
)
STORE = [
    option(
        "--store",
        metavar="PATH|memory|URL",
        callback=lambda ctx, param, value: value and absolute(value),
        help="Where keys, limits, approvals and tasks are kept: a SQLite file, memory, or a Redis. "
        "By default, a file in your state folder.",
    ),
    option("--trust-store", is_flag=True, help="Take a Redis whose durability cannot be seen."),
]
SERVING = [
    option("--action", "actions", multiple=True, help="Serve only these actions."),
    option("--read-only", is_flag=True, help="Serve only read-only actions."),
    option("--no-search", is_flag=True, help="List every action, where the spec has `search`."),
    *STORE,
    AUDIT,
    option(
        "--approval-seconds",
        type=click.IntRange(1),
        default=APPROVAL_SECONDS,
        help="How long an approval can be answered.",
    ),
    option(
        "--wait-seconds",
        type=click.FloatRange(0, 86400),
        default=WAIT_SECONDS,
        metavar="SECONDS",
        help="How long a call waits for a decision on the approval page, or for a task.",
    ),
    DRAIN,
    option(
        "--max-calls", type=click.IntRange(1), default=MAX_CALLS, help="The most calls in flight."
    ),
    option(
        "--max-request-bytes",
        type=click.IntRange(1),
        default=MAX_REQUEST_BYTES,
        help="The largest request.",
    ),
    option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"),
    option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="With json, each record is one line of JSON.",
    ),
    option(
        "--metrics-port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="Serve metrics for Prometheus there. Needs the `metrics` extra.",
    ),
    option(
        "--exit-on-stray-error",
        is_flag=True,
        help="Exit 1 when a task or thread that nothing waits for fails.",
    ),
]
STDIO = [
    option("--host-approves", is_flag=True, help="The host asks its user, so the server does not."),
    option("--no-browser", is_flag=True, help="Never open the approval page."),
]


def caller_from(
    identity: str | None, scopes: Iterable[str], claims: Iterable[str]
) -> Caller | None:
    """The caller that `--caller`, `--scope` and `--claim` name. A repeated claim is a list."""
    if not identity:
        if scopes or claims:
            raise click.UsageError(f"{'--scope' if scopes else '--claim'} needs --caller")
        return None
    values: dict[str, list[str]] = {}
    for key, equals, value in (claim.partition("=") for claim in claims):
        if not (key and equals):
            raise click.UsageError("--claim takes KEY=VALUE, such as org=acme")
        values.setdefault(key, []).append(value)
    return Caller(identity, scopes, {k: v[0] if len(v) == 1 else v for k, v in values.items()})


class WithSettings(click.Command):
    """A command that has a flag for each of the package's settings, after its own.

    A secret setting has none, and nor has one whose name the command already uses. What the flags
    give reaches the callback as `settings`.
    """

    names_variables = True
    """Whether the help names the variables of the settings that have no flag."""
    _flags: list[Flag] | None = None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self._flags is None:
            self._add_settings(ctx.obj)
        return super().get_params(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, args)
        flags = self._flags or []
        ctx.params["settings"] = values_of(flags, ctx.params)
        for setting in (option for flag in flags for option in flag.options):
            del ctx.params[str(setting.name)]
        return rest

    def _add_settings(self, package: GeneratedPackage) -> None:
        if not any(ENV_FILE.opts[0] in param.opts for param in self.params):
            self.params = [*self.params, ENV_FILE]
        declared = set(map(flag_name, package.settings.fields))
        self.params = [_prefixed_if_taken(param, declared) for param in self.params]
        own = [name for param in self.params for name in (*param.opts, *param.secondary_opts)]
        taken = {name.removeprefix("--") for name in (*own, "--help")}
        names = {field: flag_name(field).removeprefix("--") for field in package.settings.fields}
        self._flags, without_flag = [], []
        for number, (field, node) in enumerate(package.settings.fields.items()):
            variable = variable_name(package.name, field)
            required = "; required" if field in package.settings.required else ""
            if node.reaches_secret or names[field] in taken:
                without_flag.append(variable + (" (required)" if required else ""))
                continue
            note, others = f"[env var: {variable}{required}]", taken | set(names.values())
            self._flags.append(
                flag_for(f"setting_{number}", names[field], field, node, note, others)
            )
        self.params = [*self.params, *(option for flag in self._flags for option in flag.options)]
        if without_flag and self.names_variables:
            self.epilog = f"Set only in the environment: {', '.join(without_flag)}."


def _prefixed_if_taken(param: click.Parameter, settings: set[str]) -> click.Parameter:
    """Settings often have these names. One that does keeps its flag, and ours gets a prefix."""
    if param.opts[0] in settings and param.name in ("env_file", "log_format", "metrics_port"):
        param = copy(param)
        param.opts = [param.opts[0].replace("--", "--server-", 1)]
    return param
