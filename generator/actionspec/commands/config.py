"""`config`: the entry with which an MCP host starts this server, or connects to it."""

import getpass
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import click
from click.core import ParameterSource

from .. import jsontext
from ..contract import Contract, placeholders
from ..hosts import HOSTS, Host
from ..models.settings import file_variable, variable_name
from .options import IDENTITY, SERVING, STDIO, WithSettings, caller_from
from .package import GeneratedPackage

_TIMEOUT_SECONDS = 60
"""For hosts that would give up on a slow start, or on a call that waits for a task or a person."""
_SECONDS_AFTER_WAIT = 15

_DESKTOP_VARIABLES = (
    *("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"),
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
)
"""What opening the approval page needs."""


@dataclass(frozen=True)
class _Entry:
    """How to reach the server, before it is put in any host's form: by `url`, or else by `args`."""

    name: str
    url: str | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    secrets: list[str] = field(default_factory=list)
    """The variables of the secret settings, whose values are never written."""
    call_seconds: int = _TIMEOUT_SECONDS
    """How long the host should wait for a call."""

    def keys(self, secret: Callable[[str], str]) -> dict[str, Any]:
        """The keys that most hosts share. `secret` gives what stands for a secret's value."""
        if self.url:
            return {"url": self.url}
        env = self.env | {variable: secret(variable) for variable in self.secrets}
        start = {"command": sys.executable, "args": self.args, "env": env}
        return start | ({"cwd": self.cwd} if self.cwd else {})

    @property
    def http_type(self) -> dict[str, str]:
        return {"type": "http"} if self.url else {}


def _claude(entry: _Entry) -> str:
    # Claude Desktop expands no variables, and would pass a reference on as the secret itself.
    if entry.secrets:
        _note(f"fill in {', '.join(entry.secrets)}; in Claude Code, ${{NAME}} reads a variable")
    if entry.url:
        _note("this is for Claude Code; in Claude Desktop, add the URL as a custom connector")
    return _json({"mcpServers": {entry.name: entry.http_type | entry.keys(lambda name: "")}})


def _expanding(entry: _Entry) -> str:
    """Claude Code and Gemini CLI, which both read `${NAME}` from their environment."""
    server = entry.http_type | entry.keys(lambda name: f"${{{name}}}")
    return _json({"mcpServers": {entry.name: server}})


def _cursor(entry: _Entry) -> str:
    return _json({"mcpServers": {entry.name: entry.keys(lambda name: f"${{env:{name}}}")}})


def _vscode(entry: _Entry) -> str:
    server = {"type": "stdio"} | entry.http_type | entry.keys(lambda name: f"${{input:{name}}}")
    inputs = [
        {"type": "promptString", "id": name, "description": name, "password": True}
        for name in entry.secrets
    ]
    return _json({"servers": {entry.name: server}} | ({"inputs": inputs} if inputs else {}))


def _opencode(entry: _Entry) -> str:
    keys = entry.keys(lambda name: f"{{env:{name}}}")
    if entry.url:
        server = {"type": "remote", **keys}
    else:
        command = [keys["command"], *keys["args"]]
        server = {"type": "local", "command": command, "environment": keys["env"]}
    return _json({"mcp": {entry.name: server | {"timeout": entry.call_seconds * 1000}}})


def _openai_agents(entry: _Entry) -> str:
    """The keyword arguments of `MCPServerStdio` or `MCPServerStreamableHttp`."""
    if entry.secrets:
        _note(f"fill in {', '.join(entry.secrets)}")
    params = entry.keys(lambda name: "") | ({"timeout": _TIMEOUT_SECONDS} if entry.url else {})
    timeout = {"client_session_timeout_seconds": entry.call_seconds}
    return _json({"name": entry.name, "params": params, **timeout})


def _codex(entry: _Entry) -> str:
    keys: dict[str, Any] = {"url": entry.url}
    if not entry.url:
        keys = {"command": sys.executable, "args": entry.args}
        keys |= {"env_vars": entry.secrets} if entry.secrets else {}
    # Unless the server is required, Codex begins without its tools if it is slow to start.
    keys |= {"required": True, "startup_timeout_sec": _TIMEOUT_SECONDS}
    if entry.call_seconds > _TIMEOUT_SECONDS:
        keys["tool_timeout_sec"] = entry.call_seconds
    # JSON's scalars and lists of strings are TOML too.
    toml = jsontext.dumps
    table = f"mcp_servers.{toml(entry.name)}"
    lines = [f"[{table}]", *(f"{key} = {toml(value)}" for key, value in keys.items())]
    if entry.env:
        lines += ["", f"[{table}.env]", *(f"{toml(k)} = {toml(v)}" for k, v in entry.env.items())]
    return "\n".join(lines)


_FORMS = {
    "claude-code": _expanding,
    "claude-desktop": _claude,
    "codex": _codex,
    "cursor": _cursor,
    "gemini": _expanding,
    "openai-agents": _openai_agents,
    "opencode": _opencode,
    "vscode": _vscode,
}
_HOST = click.Option(
    ["--host"],
    type=click.Choice(["claude", *HOSTS]),
    default="claude",
    show_default=True,
    help="The host whose form to write.",
)


class _Config(WithSettings):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not any(param.name == "url" for param in self.params):
            # A setting of that name keeps its flag.
            flags = ["--server-url"] if "url" in ctx.obj.settings.fields else ["--url"]
            about = "Connect to the HTTP server at this URL, in place of starting one."
            self.params.insert(1, click.Option([*flags, "url"], metavar="URL", help=about))
        return super().get_params(ctx)


@click.command(cls=_Config, params=[_HOST, *IDENTITY, *STDIO, *SERVING])
@click.pass_context
def config(ctx: click.Context, /, host: str, url: str | None, **options: Any) -> None:
    """Print an MCP host's entry for this server. It takes the flags of `stdio`, or a URL."""
    # Claude Code reads Claude Desktop's form too.
    host = "claude-desktop" if host == "claude" else host
    name = _server_name(ctx.obj, HOSTS[host])
    if url is None:
        entry = _stdio_entry(ctx, HOSTS[host], name, options)
    else:
        entry = _http_entry(ctx, HOSTS[host], name, url)
    click.echo(_FORMS[host](entry))


def _server_name(package: GeneratedPackage, host: Host) -> str:
    name = package.contract.server.name
    if not host.needs_plain_name or re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    words = re.findall(r"[\w-]+", name, re.ASCII) or re.findall(r"\w+", package.name, re.ASCII)[-1:]
    return "-".join(words) or "server"


def _http_entry(ctx: click.Context, host: Host, name: str, url: str) -> _Entry:
    if not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise click.UsageError(
            "give the URL of the server's MCP endpoint, such as https://example.com/mcp"
        )
    given = [
        param.opts[0]
        for param in ctx.command.params
        if param.name not in ("host", "url") and _was_given(ctx, param)
    ]
    if given:
        raise click.UsageError(
            f"{given[0]} has no effect with a URL; the server's `http` command decides that"
        )
    public = {action.public for action in ctx.obj.contract.actions.values()}
    if host.signs_in_at_connect and public == {True, False}:
        _note("this host signs in only as it connects, so start the server with --require-sign-in")
    return _Entry(name, url)


def _stdio_entry(ctx: click.Context, host: Host, name: str, options: dict[str, Any]) -> _Entry:
    package: GeneratedPackage = ctx.obj
    args = ["-m", package.name, "stdio", *_identity(package.contract, options)]
    own = {param.name: param for param in ctx.command.params if isinstance(param, click.Option)}
    for serving in (own[each.name] for each in (*STDIO, *SERVING)):
        if _was_given(ctx, serving):
            args += _as_arguments(serving, options[str(serving.name)])
    env_file, in_file = ctx.meta.get("env_file", (None, ()))
    args += _as_arguments(own["env_file"], env_file and env_file.absolute())
    root = str(package.folder.absolute().parents[package.name.count(".")])
    plain, secrets = _variables(package, options["settings"], in_file)
    actions = package.contract.actions
    if any(action.approval != "never" for action in actions.values()):
        # Many hosts drop XDG_STATE_HOME, and `approvals` would then look in another store.
        passed = ("XDG_STATE_HOME", *(_DESKTOP_VARIABLES if host.hides_desktop else ()))
        plain |= {name: os.environ[name] for name in passed if name in os.environ}
    if by := [name for name, action in actions.items() if action.approver_scopes]:
        _note(
            f"a second person approves `{by[0]}` only on the page of `http --approval-client-id`; "
            "run that on the same store, or connect the host to it with a URL"
        )
    seconds = max(_TIMEOUT_SECONDS, int(options["wait_seconds"]) + _SECONDS_AFTER_WAIT)
    entry = _Entry(name, args=args, env=plain, secrets=secrets, call_seconds=seconds)
    if host.blocks_pythonpath:
        return replace(entry, cwd=root)
    # With a safe path, a package of the same name in the host's directory cannot stand in.
    return replace(entry, env={"PYTHONPATH": root, "PYTHONSAFEPATH": "1"} | plain)


def _was_given(ctx: click.Context, param: click.Parameter) -> bool:
    return ctx.get_parameter_source(str(param.name)) is ParameterSource.COMMANDLINE


def _identity(contract: Contract, options: dict[str, Any]) -> list[str]:
    """The caller's flags. If actions need one and none is named, this user, with every scope."""
    try:
        served = contract.select(options["actions"] or None, read_only=options["read_only"])
    except ValueError as unknown:
        raise click.UsageError(str(unknown)) from None
    protected = [contract.actions[name] for name in served if not contract.actions[name].public]
    if protected and not options["caller"]:
        needed = sorted({scope for action in protected for scope in action.scopes})
        options["caller"], options["scopes"] = _user(), options["scopes"] or tuple(needed)
        _note("actions need a caller, so the entry names you; --caller and --scope choose another")
    caller = caller_from(options["caller"], options["scopes"], options["claims"])
    claims = placeholders.claims(contract.to_data())
    if missing := [key for key in claims if caller and key not in caller.claims]:
        flags = " ".join(f"--claim {shlex.quote(key)}=VALUE" for key in missing)
        lacks_tenant = set(placeholders.claims(contract.server.tenant)) & set(missing)
        _note(f"{'all protected' if lacks_tenant else 'some'} actions need {flags}")
    return [word for own in IDENTITY for word in _as_arguments(own, options[str(own.name)])]


def _variables(
    package: GeneratedPackage, given: dict[str, Any], in_env_file: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """The plain settings' variables with their values, empty if unset, and the secret ones."""
    plain, secrets = {}, []
    for setting, node in package.settings.fields.items():
        variable = variable_name(package.name, setting)
        pointer = file_variable(package.settings, package.name, setting)
        if setting not in given and (variable in in_env_file or pointer in in_env_file):
            continue
        if setting not in given and pointer and os.environ.get(pointer):
            plain[pointer] = os.path.abspath(os.environ[pointer])
            continue
        if node.reaches_secret:
            secrets.append(variable)
            continue
        value = given.get(setting, os.environ.get(variable, ""))
        plain[variable] = value if isinstance(value, str) else jsontext.dumps(value)
        if value == "" and setting in package.settings.required:
            _note(f"fill in {variable}, which the server needs")
        elif _is_relative_path(value):
            _note(
                f"a host may start the server in any folder; if {variable} is a path, "
                f"give it as {os.path.abspath(value)}"
            )
    return plain, secrets


def _is_relative_path(value: Any) -> bool:
    return isinstance(value, str) and not os.path.isabs(value) and os.path.exists(value)


def _as_arguments(option: click.Option, value: Any) -> list[str]:
    if option.is_flag:
        return option.opts[:1] if value else []
    values = value if option.multiple else [] if value is None else [value]
    return [word for each in values for word in (option.opts[0], str(each))]


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "local"


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False)


def _note(text: str) -> None:
    click.echo(f"note: {text}", err=True)
