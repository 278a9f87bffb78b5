"""`config`: the entry with which an MCP host starts this server on stdio."""

import getpass
import json
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
from click.core import ParameterSource

from .. import jsontext
from ..contract import Contract, placeholders
from ..models.settings import variable_name
from .options import IDENTITY, SERVING, WithSettings, caller_from
from .package import GeneratedPackage


@dataclass(frozen=True)
class _Entry:
    """How to start the server, before it is put in any host's form."""

    name: str
    args: list[str]
    env: dict[str, str]
    secrets: list[str]
    """The variables of the secret settings, whose values are never written."""

    def start(self, secret: Callable[[str], str]) -> dict[str, Any]:
        """The keys that all hosts share. `secret` gives what stands for a secret's value."""
        env = self.env | {variable: secret(variable) for variable in self.secrets}
        return {"command": sys.executable, "args": self.args, "env": env}


def _claude(entry: _Entry) -> str:
    # Claude Desktop expands no variables, and would pass a reference on as the secret itself.
    if entry.secrets:
        _note(f"fill in {', '.join(entry.secrets)}; in Claude Code, ${{NAME}} reads a variable")
    return _json({"mcpServers": {entry.name: entry.start(lambda variable: "")}})


def _cursor(entry: _Entry) -> str:
    return _json({"mcpServers": {entry.name: entry.start(lambda name: f"${{env:{name}}}")}})


def _vscode(entry: _Entry) -> str:
    server = {"type": "stdio", **entry.start(lambda name: f"${{input:{name}}}")}
    inputs = [
        {"type": "promptString", "id": name, "description": name, "password": True}
        for name in entry.secrets
    ]
    return _json({"servers": {entry.name: server}} | ({"inputs": inputs} if inputs else {}))


def _codex(entry: _Entry) -> str:
    # JSON's strings and lists of strings are TOML too.
    toml = jsontext.dumps
    table = f"mcp_servers.{toml(entry.name)}"
    lines = [f"[{table}]", f"command = {toml(sys.executable)}", f"args = {toml(entry.args)}"]
    lines += [f"env_vars = {toml(entry.secrets)}"] if entry.secrets else []
    lines += ["", f"[{table}.env]", *(f"{toml(k)} = {toml(v)}" for k, v in entry.env.items())]
    return "\n".join(lines)


_FORMATS = {"claude": _claude, "vscode": _vscode, "cursor": _cursor, "codex": _codex}
_HOST = click.Option(
    ["--host"],
    type=click.Choice(list(_FORMATS)),
    default="claude",
    show_default=True,
    help="The host whose form to write.",
)


@click.command(cls=WithSettings, params=[_HOST, *IDENTITY, *SERVING])
@click.pass_context
def config(ctx: click.Context, /, host: str, settings: dict[str, Any], **options: Any) -> None:
    """Print an MCP host's entry for this server. It takes the flags of `stdio`."""
    package: GeneratedPackage = ctx.obj
    args = ["-m", package.name, "stdio", *_identity(package.contract, options)]
    for serving in SERVING:
        if ctx.get_parameter_source(str(serving.name)) is ParameterSource.COMMANDLINE:
            args += _as_arguments(serving, options[str(serving.name)])
    root = package.folder.absolute().parents[package.name.count(".")]
    # With a safe path, a package of the same name in the host's directory cannot stand in.
    env = {"PYTHONPATH": str(root), "PYTHONSAFEPATH": "1"}
    plain, secrets = _variables(package, settings)
    click.echo(_FORMATS[host](_Entry(package.contract.server.name, args, env | plain, secrets)))


def _identity(contract: Contract, options: dict[str, Any]) -> list[str]:
    """The caller's flags. If actions need one and none is named, this user, with every scope."""
    protected = [
        action
        for name, action in contract.actions.items()
        if not action.public
        and name in (options["actions"] or [name])
        and (action.read_only or not options["read_only"])
    ]
    if protected and not options["caller"]:
        needed = sorted({scope for action in protected for scope in action.scopes})
        options["caller"], options["scopes"] = _user(), options["scopes"] or tuple(needed)
        _note("actions need a caller, so the entry names you; --caller and --scope choose another")
    caller = caller_from(options["caller"], options["scopes"], options["claims"])
    claims = placeholders.claims(contract.to_data())
    if missing := [key for key in claims if caller and key not in caller.claims]:
        _note("some actions need " + " ".join(f"--claim {shlex.quote(k)}=VALUE" for k in missing))
    return [word for own in IDENTITY for word in _as_arguments(own, options[str(own.name)])]


def _variables(
    package: GeneratedPackage, given: dict[str, Any]
) -> tuple[dict[str, str], list[str]]:
    """The plain settings' variables with their values, empty if unset, and the secret ones."""
    plain, secrets = {}, []
    for field, node in package.settings.fields.items():
        variable = variable_name(package.name, field)
        if node.reaches_secret:
            secrets.append(variable)
            continue
        value = given.get(field, os.environ.get(variable, ""))
        plain[variable] = value if isinstance(value, str) else jsontext.dumps(value)
        if value == "" and field in package.settings.required:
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
