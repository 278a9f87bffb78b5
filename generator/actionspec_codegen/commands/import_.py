"""`codegen import`."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from .reviewing import timeout_option

if TYPE_CHECKING:
    from actionspec.contract.databases import Engine

    from ..importing.draft import Imported
    from ..importing.mcp.forward import Origin
    from ..sources.descriptions import Description
    from ..sources.tool_list import Listing

_FOR_ANY_SOURCE = ("source", "command", "out", "caller", "timeout", "force")
_FOR_DATABASES = ("tenant_column", "writes")


@click.command("import")
@click.argument("source", required=False)
@click.option("--command", help="Start this stdio server, and read its tools instead of SOURCE.")
@click.option("--forward", is_flag=True, help="Forward each tool to that MCP server.")
@click.option(
    "--env",
    "variables",
    multiple=True,
    metavar="NAME",
    help="With --forward: a variable that the command needs. May be repeated.",
)
@click.option(
    "--out",
    required=True,
    metavar="FILE.yaml|FOLDER/",
    help="The spec to write, such as specs/shop.yaml, or specs/shop/ for several files.",
)
@click.option(
    "--caller",
    type=click.Choice(["authenticated", "anyone"]),
    default="authenticated",
    show_default=True,
    help="Who may call every action.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    help="Import what matches: an operation's id or 'METHOD /path', or a table. Repeatable.",
)
@click.option(
    "--tag",
    "tags",
    multiple=True,
    metavar="TAG",
    help="Import the operations with this tag. May be repeated.",
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    help="Leave out the operations that match. May be repeated.",
)
@click.option(
    "--read-only",
    multiple=True,
    metavar="GLOB",
    help="The POSTs and doubtful GETs that match only read. May be repeated.",
)
@click.option("--open", is_flag=True, help="Pass through the keys that an answer does not declare.")
@click.option("--brief", is_flag=True, help="Keep only the first sentence of each description.")
@click.option("--security", metavar="SCHEME", help="The API's security scheme to sign in with.")
@click.option(
    "--approve",
    type=click.Choice(["writes", "deletes", "none"]),
    default="writes",
    show_default=True,
    help="Which operations ask the user first.",
)
@click.option("--tenant-column", metavar="NAME", help="A database's column that holds the tenant.")
@click.option("--writes", is_flag=True, help="For a database, add create, update and delete.")
@timeout_option
@click.option("--add", is_flag=True, help="Add operations to --out, and change nothing in it.")
@click.option("--force", is_flag=True, help="Overwrite --out if it exists.")
def import_(
    source: str | None,
    command: str | None,
    out: str,
    timeout: float,
    force: bool,
    add: bool,
    forward: bool,
    variables: tuple[str, ...],
    **choices: Any,
) -> None:
    """Write a spec for an HTTP API, a database, or the tools of an existing MCP server.

    SOURCE is a Swagger 2.0 or OpenAPI 3 document, a JSON file that holds a tools/list answer,
    - for standard input, a SQLite file, a postgresql:// URL, or an MCP server's URL. The last gets
    the bearer token in ACTIONSPEC_TOKEN.
    """
    from ..importing.database.catalog import engine_of
    from ..importing.save import check_free
    from ..sources.errors import SourceError

    if (source is None) == (command is None):
        raise click.UsageError("give either SOURCE or --command")
    target, as_folder = _target(out)
    if source and os.path.realpath(source) == os.path.realpath(target):
        raise click.BadParameter("this is SOURCE itself; choose another name", param_hint="--out")
    if add and force:
        raise click.UsageError("give either --add or --force")
    origin = _origin(source, command, variables) if forward else None
    if variables and not (forward and command):
        raise click.UsageError("--env is for --forward with --command")
    for_database = {name: choices.pop(name) for name in _FOR_DATABASES}
    if engine := engine_of(source) if source else None:
        _refuse_options("a database", lambda option: option not in (*_FOR_DATABASES, "only"))
        if for_database["tenant_column"] and choices["caller"] == "anyone":
            raise click.UsageError("--tenant-column needs a caller, so not --caller anyone")
    else:
        _refuse_options("this source, only for a database", lambda name: name in _FOR_DATABASES)
    try:
        if add:
            _add(_load(source, command, timeout), target, as_folder, choices)
            return
        if not force:
            check_free(target)
        if source and engine:
            for_database |= {"caller": choices["caller"], "only": choices["only"]}
            _import_database(
                source, engine, target, as_folder, force, timeout=timeout, **for_database
            )
        else:
            _import(_load(source, command, timeout), target, as_folder, force, choices, origin)
    except SourceError as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(f"cannot write {target.as_posix()}: {error.strerror}") from None


def _target(out: str) -> tuple[Path, bool]:
    """Returns the path of `--out`, and whether it is a folder."""
    from ..spec import SUFFIXES

    path = Path(out)
    as_folder = out.endswith(("/", "\\")) or path.is_dir() or not path.suffix
    if as_folder and path.name in ("", "..", "specs"):
        raise click.BadParameter("name the server's folder, as in specs/shop/", param_hint="--out")
    if not as_folder and path.suffix.lower() not in SUFFIXES:
        message = "the name must end in .yaml or .yml, or in / for a folder"
        raise click.BadParameter(message, param_hint="--out")
    return path, as_folder


def _origin(source: str | None, command: str | None, variables: tuple[str, ...]) -> "Origin":
    """Returns where `--forward` sends calls."""
    from actionspec.client.bearer import TOKEN

    from ..importing.mcp.forward import Origin
    from ..sources.errors import SourceError
    from ..sources.live import split_command
    from ..sources.tool_list import is_server_url

    if source is not None and not is_server_url(source):
        raise click.UsageError("--forward needs an MCP server's URL, or --command")
    if not all(re.fullmatch(r"\w+", name) for name in variables):
        raise click.BadParameter("give only the variable's name, and export it", param_hint="--env")
    try:
        words = [] if command is None else split_command(command)
    except SourceError as error:
        raise click.ClickException(str(error)) from None
    return Origin(source, words, variables, has_token=bool(os.environ.get(TOKEN)))


def _load(source: str | None, command: str | None, timeout: float) -> "Description | Listing":
    from ..foreign.data import MAX_BYTES
    from ..sources.descriptions import Description, is_description
    from ..sources.errors import SourceError, parse_source
    from ..sources.tool_list import Listing, is_server_url, tools_in

    if source is None or is_server_url(source):
        # The MCP SDK is slow to import, and reading a file does not need it.
        from ..sources.live import fetch_listing

        if source and source.partition("?")[0].endswith((".json", ".yaml", ".yml")):
            raise SourceError("a URL must be an MCP server's; download the document first")
        return fetch_listing(url=source, command=command, timeout=timeout)
    try:
        with click.open_file(source, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise click.BadParameter(f"{source}: {error.strerror}", param_hint="SOURCE") from None
    origin, folder = ("standard input", None) if source == "-" else (source, Path(source).parent)
    if is_description(value := parse_source(data, origin)):
        return Description(value, origin, folder)
    if not isinstance(value, list) and not (
        isinstance(value, dict) and value.keys() & {"tools", "result", "error"}
    ):
        raise SourceError(
            f"{origin} is not an API description, since it has no `openapi` or `swagger` key, "
            "and it holds no tools"
        )
    return Listing(tools_in(value, origin))


def _import(
    source: "Description | Listing",
    out: Path,
    as_folder: bool,
    force: bool,
    choices: dict[str, Any],
    origin: "Origin | None",
) -> None:
    from ..importing.mcp import forward
    from ..importing.mcp.convert import advice, draft_from_listing
    from ..importing.openapi.convert import Choices, draft_from_description
    from ..importing.openapi.next_steps import next_steps
    from ..sources.tool_list import Listing

    name = out.name if as_folder else out.stem
    if isinstance(source, Listing):
        _refuse_options("a list of tools", lambda option: option not in ("forward", "variables"))
        draft = draft_from_listing(source, name, choices["caller"], is_forwarded=bool(origin))
        if origin:
            forward.add_forwarding(draft, source, origin)
        imported = draft.finish(name, split=as_folder)
        notes = [*imported.notes, *advice(imported)]
        closing = (
            "Each input, and each object that declares fields, is now closed to other keys,\n"
            "unless it stated `additionalProperties`."
        )
    else:
        draft = draft_from_description(source, name, Choices(**choices))
        imported = draft.finish(name, split=as_folder)
        notes, closing = list(imported.notes), ""
    _save(imported, notes, out, as_folder, force, choices["caller"])
    click.echo(closing or next_steps(imported.spec, out, choices["caller"]))
    if origin:
        click.echo(forward.next_steps(imported.spec, out, choices["caller"]))


def _add(source: object, out: Path, as_folder: bool, choices: dict[str, Any]) -> None:
    from ..diagnostics import SpecError
    from ..importing.adding import SavedSpec, add
    from ..importing.openapi.convert import Choices, draft_from_description
    from ..importing.save import build_commands
    from ..sources.descriptions import Description

    if not isinstance(source, Description):
        raise click.UsageError("--add is for an API description")
    name = out.name if as_folder else out.stem
    try:
        saved = SavedSpec.read(out, name)
    except SpecError as error:
        raise click.ClickException(f"nothing can be added until this builds:\n{error}") from None
    draft = draft_from_description(source, name, Choices(**choices), saved.spec)
    if not (draft.actions or draft.left_out):
        click.echo(f"{out.as_posix()} has all these operations already.")
        return
    context = click.get_current_context()
    sources = {context.get_parameter_source(option) for option in ("caller", "approve")}
    add(saved, draft, name, share_writes=sources == {ParameterSource.DEFAULT})
    for note in draft.notes:
        click.echo(f"note: {note}", err=True)
    count = len(draft.actions)
    left_out = f", and left out {len(draft.left_out)}" if draft.left_out else ""
    click.echo(f"Added {count} action{'s' if count > 1 else ''} to {out.as_posix()}{left_out}.")
    click.echo("\n  ".join(["Review what may write and who may call. Then:", *build_commands(out)]))


def _refuse_options(source: str, is_refused: Callable[[str | None], bool]) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is not ParameterSource.DEFAULT
        if is_given and option.name not in _FOR_ANY_SOURCE and is_refused(option.name):
            raise click.UsageError(f"{option.opts[0]} is not for {source}")


def _import_database(
    source: str, engine: "Engine", out: Path, as_folder: bool, force: bool, **options: Any
) -> None:
    from actionspec.models.settings import variable_name

    from ..importing.database.catalog import read_tables
    from ..importing.database.convert import Choices, draft_from_tables
    from ..importing.save import build_commands

    tables = read_tables(source, engine, options.pop("timeout"))
    name, choices = out.name if as_folder else out.stem, Choices(**options)
    imported = draft_from_tables(tables, engine, name, choices).finish(name, split=as_folder)
    _save(imported, imported.notes, out, as_folder, force, choices.caller)
    package = imported.spec.package
    steps = [*build_commands(out), f"export {variable_name(package, 'database_url')}=..."]
    steps.append(f"python -m generated.{package} check")
    click.echo("\n  ".join(["Review what each action shows, and who may call. Then:", *steps]))


def _save(
    imported: "Imported", notes: Iterable[str], out: Path, as_folder: bool, force: bool, caller: str
) -> None:
    from ..importing.save import save
    from ..names import EDITOR_SCHEMA
    from .start import editor_schema_file

    save(out, imported.files, as_folder=as_folder, force=force)
    with suppress(FileExistsError), (out.parent / EDITOR_SCHEMA).open("xb") as file:
        file.write(editor_schema_file().encode())
    for note in notes:
        click.echo(f"note: {note}", err=True)
    count = len(imported.spec.contract.actions)
    left_out = f", and left out {imported.left_out}" if imported.left_out else ""
    click.echo(
        f"Wrote {count} action{'s' if count > 1 else ''} to {out.as_posix()}, "
        f"with `caller: {caller}`{left_out}."
    )
