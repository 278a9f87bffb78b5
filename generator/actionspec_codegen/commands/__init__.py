"""The `codegen` command. Each module imports the compiler only once its command runs."""

import atexit
import gc
import io
import sys

import click

from .build import build
from .dev import dev
from .diff import diff
from .import_ import import_
from .lint import lint
from .start import init, schema


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="actionspec")
def main() -> None:
    """Turn YAML action specs into schemas, typed handlers and an MCP server."""
    # A pipe on Windows would get the system's code page, which lacks most characters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A large spec is millions of objects that stay alive, which the collector would rescan,
    # and go through once more at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


for command in (init, import_, build, dev, diff, lint, schema):
    main.add_command(command)
