"""`codegen import`."""

import os
import tempfile
from pathlib import Path

import click

from .reviewing import timeout_option


@click.command("import")
@click.argument("source", required=False)
@click.option("--command", help="Start this stdio server, and read its tools instead of SOURCE.")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The spec to write, such as specs/github.yaml. Its name is the server's.",
)
@click.option(
    "--caller",
    type=click.Choice(["authenticated", "anyone"]),
    default="authenticated",
    show_default=True,
    help="Who may call every action.",
)
@timeout_option
@click.option("--force", is_flag=True, help="Overwrite --out if it exists.")
def import_(
    source: str | None, command: str | None, out: Path, caller: str, timeout: float, force: bool
) -> None:
    """Write a spec for the tools of an existing MCP server.

    SOURCE is a JSON file that holds a tools/list answer, - for standard input, or a server's URL.
    A URL gets the bearer token in ACTIONSPEC_TOKEN.
    """
    from ..importing import SourceError, fetch_tools, import_tools, parse_tools
    from ..review.sides import is_url
    from ..spec import SUFFIXES

    if (source is None) == (command is None):
        raise click.UsageError("give either SOURCE or --command")
    if out.suffix.lower() not in SUFFIXES:
        raise click.BadParameter("the name must end in .yaml or .yml", param_hint="--out")
    if os.path.lexists(out) and not force:
        raise click.ClickException(_exists(out))

    try:
        if source is None or is_url(source):
            tools = fetch_tools(url=source, command=command, timeout=timeout)
        else:
            tools = parse_tools(_read(source), "standard input" if source == "-" else source)
        imported = import_tools(tools, name=out.stem, caller=caller)
        _write(out, imported.text.encode(), force=force)
    except SourceError as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"cannot write {out.as_posix()}: {error.strerror}") from None
    for note in imported.notes:
        click.echo(f"note: {note}", err=True)
    click.echo(
        f"Wrote {len(tools)} action{'s' * (len(tools) > 1)} to {out.as_posix()}, "
        f"with `caller: {caller}`.\n"
        "Each input, and each object that declares fields, is now closed to other keys,\n"
        "unless it stated `additionalProperties`."
    )


def _read(source: str) -> bytes:
    try:
        with click.open_file(source, "rb") as file:
            return bytes(file.read())
    except OSError as error:
        raise click.BadParameter(f"{source}: {error.strerror}", param_hint="SOURCE") from None


def _write(out: Path, data: bytes, *, force: bool) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".codegen-", dir=out.parent) as folder:
        (staged := Path(folder, out.name)).write_bytes(data)
        # A slow server leaves time for the file to appear after the first look.
        if os.path.lexists(out) and not force:
            raise click.ClickException(_exists(out))
        staged.replace(out)


def _exists(out: Path) -> str:
    return f"{out.as_posix()} exists; choose another name, or pass --force to overwrite it"
