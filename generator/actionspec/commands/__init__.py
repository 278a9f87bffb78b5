"""`python -m <generated package>`. No command imports the user's code until it needs to."""

import importlib
import io
import sys
from pathlib import Path

import click

from .package import GeneratedPackage

_MODULES = {
    "stdio": ".serve",
    "http": ".serve",
    "call": ".call",
    "check": ".check",
    "config": ".config",
    "approvals": ".approvals",
}
_HELP = ["-h", "--help"]


class _Commands(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _MODULES.get(cmd_name)
        return getattr(importlib.import_module(module, __name__), cmd_name) if module else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        no_command = not args or (args[0].startswith("-") and args[0] not in _HELP)
        if no_command and sys.stdin and not sys.stdin.isatty():
            args = ["stdio", *args]
        return super().parse_args(ctx, args)


def main(name: str | None, folder: Path) -> None:
    """Run the command line of the generated package that has this import name and folder."""
    if not name:
        raise SystemExit("run this package with `python -m`, as in `python -m generated.tracker`")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    commands = _Commands(
        help="Serve or call the actions of this package. Started by a host, it serves stdio.",
        context_settings={"help_option_names": _HELP},
    )
    commands(obj=GeneratedPackage(name, folder), prog_name=f"python -m {name}")
