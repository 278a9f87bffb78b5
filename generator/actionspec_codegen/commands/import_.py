"""`codegen import`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from .reviewing import timeout_option

if TYPE_CHECKING:
    from ..sources.descriptions import Description
    from ..sources.tool_list import Listing

_FOR_DESCRIPTIONS = {"only": "--only", "tags": "--tag", "security": "--security"}
_FOR_DESCRIPTIONS |= {"approve": "--approve", "exclude": "--exclude", "read_only": "--read-only"}
_FOR_DESCRIPTIONS |= {"open": "--open", "brief": "--brief", "add": "--add"}


@click.command("import")
@click.argument("source", required=False)
@click.option("--command", help="Start this stdio server, and read its tools instead of SOURCE.")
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
    help="Import the operations whose id or 'METHOD /path' matches. May be repeated.",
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
    **choices: Any,
) -> None:
    """Write a spec for an HTTP API, or for the tools of an existing MCP server.

    SOURCE is a Swagger 2.0 or OpenAPI 3 document, a JSON file that holds a tools/list answer,
    - for standard input, or an MCP server's URL. A URL gets the bearer token in ACTIONSPEC_TOKEN.
    """
    from ..importing.save import check_free
    from ..sources.errors import SourceError

    if (source is None) == (command is None):
        raise click.UsageError("give either SOURCE or --command")
    target, as_folder = _target(out)
    if source and os.path.realpath(source) == os.path.realpath(target):
        raise click.BadParameter("this is SOURCE itself; choose another name", param_hint="--out")
    if add and force:
        raise click.UsageError("give either --add or --force")
    try:
        if add:
            _add(_load(source, command, timeout), target, as_folder, choices)
            return
        if not force:
            check_free(target)
        _import(_load(source, command, timeout), target, as_folder, force, choices)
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


def _load(source: str | None, command: str | None, timeout: float) -> "Description | Listing":
    from ..foreign.data import MAX_BYTES
    from ..sources.descriptions import Description, is_description
    from ..sources.errors import SourceError, parse_source
    from ..sources.tool_list import Listing, tools_in

    if source is None or source.lower().startswith(("http://", "https://")):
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
) -> None:
    from ..importing.mcp.convert import advice, draft_from_listing
    from ..importing.openapi.convert import Choices, draft_from_description
    from ..importing.openapi.next_steps import next_steps
    from ..importing.save import save
    from ..names import EDITOR_SCHEMA
    from ..sources.tool_list import Listing
    from .start import editor_schema_file

    name = out.name if as_folder else out.stem
    if isinstance(source, Listing):
        _refuse_options_for_descriptions()
        draft = draft_from_listing(source, name, choices["caller"])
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
    save(out, imported.files, as_folder=as_folder, force=force)
    closing = closing or next_steps(imported.spec, out, choices["caller"])
    with suppress(FileExistsError), (out.parent / EDITOR_SCHEMA).open("xb") as file:
        file.write(editor_schema_file().encode())
    for note in notes:
        click.echo(f"note: {note}", err=True)
    count = len(imported.spec.contract.actions)
    left_out = f", and left out {imported.left_out}" if imported.left_out else ""
    click.echo(
        f"Wrote {count} action{'s' if count > 1 else ''} to {out.as_posix()}, "
        f"with `caller: {choices['caller']}`{left_out}.\n{closing}"
    )


def _add(source: object, out: Path, as_folder: bool, choices: dict[str, Any]) -> None:
    from ..diagnostics import SpecError
    from ..importing.adding import SavedSpec, add
    from ..importing.openapi.convert import Choices, draft_from_description
    from ..importing.openapi.next_steps import building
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
    click.echo("\n  ".join(["Review what may write and who may call. Then:", *building(out)]))


def _refuse_options_for_descriptions() -> None:
    context = click.get_current_context()
    for name, option in _FOR_DESCRIPTIONS.items():
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"{option} is for an API description, not for a list of tools")
