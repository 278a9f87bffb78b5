"""Which files make which server."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from .. import names
from ..diagnostics import Diagnostic, Place, SpecError, start_of
from ..foreign.files import ReadFile, normalised, read_file
from ..foreign.schema_files import SchemaFiles
from ..reading.yaml.load import MAX_BYTES, load
from ..reading.yaml.nodes import Entry, Map, entries_at
from ..reading.yaml.read import Reader
from . import includes
from .check import Spec, check

SUFFIXES = (".yaml", ".yml")


def load_specs(path: Path, *, or_one: bool = False, read: ReadFile = read_file) -> list[Spec]:
    """Every server in a folder, or the one in a file. Raises SpecError with every problem.

    Args:
        or_one: A folder whose files make sense only together is itself the server.
        read: Gives the bytes of a file that a spec refers to or includes, or raises OSError.
    """
    schemas = SchemaFiles(read)
    servers = _servers(path)
    specs, problems = _load(path, servers, schemas)
    if problems and path.is_dir() and (rest := _without(servers, schemas)) != servers:
        # Only the specs can tell which of the YAML files among them are schemas, or are shared.
        servers = rest
        specs, problems = _load(path, servers, schemas)
    if not problems:
        return specs
    if (together := _as_one_server(path, servers, schemas)) and or_one:
        return [together]
    raise SpecError([_server_folder(path)] if together else problems)


def check_not_a_server(folder: Path, removed: Collection[str]) -> None:
    """Raises SpecError if a build would remove packages whose specs are in the folder above."""
    for package, entry in servers_beside(folder).items() if removed else ():
        if package in removed:
            _, problems = _load(entry, {entry: spec_files(entry)}, SchemaFiles(read_file))
            if not problems or entry == folder.resolve():
                raise SpecError([_server_folder(folder)])


def servers_beside(path: Path) -> dict[str, Path]:
    """The files and subfolders that may be servers in the folder that holds a path, by package."""
    return {names.package_name(_stem(entry)): entry for entry in _entries(path.resolve().parent)}


def read_spec(stem: str, files: Mapping[str, bytes], schemas: SchemaFiles | None = None) -> Spec:
    """The server that these files, by path, make up. Raises SpecError with every problem."""
    problems: list[Diagnostic] = []
    merged = Map(start_of(next(iter(files))), {})
    reader, schemas = Reader(problems), schemas or SchemaFiles(read_file)
    included = includes.Includes(files, schemas.read, reader)
    readable = True
    for path, data in files.items():
        try:
            document = load(path, data, problems)
        except SpecError as error:
            problems += error.diagnostics
            readable = False
            continue
        sections = {} if document is None else dict(reader.entries(document))
        include = sections.pop(includes.KEY, None)
        for taken in included.follow(include.value, (Path(path),)) if include else ():
            _merge(merged, taken, problems)
        _merge(merged, sections, problems)
    schemas.included |= included.paths
    # An included error that no action lists may suggest a tool that this server lacks.
    for name in included.names(merged, "errors") - includes.listed_errors(merged):
        entries_at(merged, "errors").pop(name)
    # Without one of its files, the rest of a server would seem to lack types that it has.
    spec = check(stem, merged, schemas, problems) if readable and included.complete else None
    if spec is None or problems:
        raise SpecError(problems)
    return replace(spec, included_types=included.names(merged, "types"))


def spec_files(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The YAML files at or below a path, in an order that no file system changes."""
    if not path.is_dir():
        return [path]
    # A link back to a folder on the way here leads only to files that are already listed.
    if (folder := path.resolve()) in above:
        return []
    return [file for entry in _entries(path) for file in spec_files(entry, (*above, folder))]


def _servers(path: Path) -> dict[Path, list[Path]]:
    """The files of each server, by the file or folder that it is named for."""
    return {server: spec_files(server) for server in (_entries(path) if path.is_dir() else [path])}


def _without(servers: Mapping[Path, list[Path]], read: SchemaFiles) -> dict[Path, list[Path]]:
    """The servers less their schema files, and less those that exist only to be included."""
    holders = {holder for schema in read.paths for holder in (schema, *schema.parents)}
    kept = {
        server: [file for file in files if normalised(file) not in read.paths]
        for server, files in servers.items()
        if read.included.isdisjoint(map(normalised, files)) or any(map(_has_actions, files))
    }
    return {s: files for s, files in kept.items() if files or normalised(s) not in holders}


def _has_actions(file: Path) -> bool:
    """True if in doubt, since a build removes the package of what is not a server."""
    try:
        document = load(file.as_posix(), read_file(file, MAX_BYTES), [])
    except (OSError, SpecError):
        return True
    return not entries_at(document).keys().isdisjoint({"actions", "server"})


def _load(
    path: Path, servers: Mapping[Path, list[Path]], schemas: SchemaFiles
) -> tuple[list[Spec], list[Diagnostic]]:
    specs: list[Spec] = []
    problems = [] if servers else [_no_files(path)]
    packages: dict[str, Path] = {}
    for server, files in servers.items():
        package = names.package_name(_stem(server))
        if (first := packages.setdefault(package, server)) != server:
            message = f"this and {first.as_posix()} would both be the package `{package}`"
            problems.append(Diagnostic(_start(server), "name-collision", message, "rename one"))
        try:
            if not files:
                raise SpecError([_no_files(server)])
            specs.append(read_spec(_stem(server), _contents(files), schemas))
        except SpecError as error:
            problems += error.diagnostics
    # Each server that includes a faulty file finds the same faults in it.
    return specs, list({str(problem): problem for problem in problems}.values())


def _as_one_server(
    folder: Path, servers: Mapping[Path, list[Path]], schemas: SchemaFiles
) -> Spec | None:
    """Files that fail as servers of their own may be meant to be read together."""
    if len(servers) < 2 or any(server.is_dir() for server in servers):
        return None
    try:
        return read_spec(folder.resolve().name, _contents(list(servers)), schemas)
    except SpecError:
        return None


def _stem(server: Path) -> str:
    return server.name if server.is_dir() else server.stem


def _entries(folder: Path) -> list[Path]:
    return sorted(
        (
            entry
            for entry in folder.iterdir()
            if not entry.name.startswith((".", "__"))
            and (entry.is_dir() or entry.suffix.lower() in SUFFIXES)
        ),
        key=lambda entry: entry.name,
    )


def _contents(files: list[Path]) -> dict[str, bytes]:
    contents = {}
    for file in files:
        try:
            contents[file.as_posix()] = read_file(file, MAX_BYTES)
        except OSError as error:
            problem = Diagnostic(_start(file), "unreadable", str(error.strerror), "check the file")
            raise SpecError([problem]) from None
    return contents


def _merge(merged: Map, sections: Mapping[str, Entry], problems: list[Diagnostic]) -> None:
    for section, (key, value) in sections.items():
        if section.startswith("x-"):
            continue
        if not merged.entries and key.place.file.path == merged.place.file.path:
            merged.place = key.place
        so_far = merged.entries.get(section)
        if so_far is None or not isinstance(so_far.value, Map):
            if so_far:
                Reader(problems).entries(so_far.value)
            # An alias may share this mapping, so later files are merged into a copy.
            own = (
                Map(value.place, dict(value.entries), value.flow)
                if isinstance(value, Map)
                else value
            )
            merged.entries[section] = Entry(key, own)
            continue
        for name, entry in Reader(problems).entries(value).items():
            if (first := so_far.value.entries.setdefault(name, entry)) is not entry:
                message, fix = f"`{name}` is in two files' `{section}`", "keep one, or rename one"
                place = entry.key.place
                problems.append(Diagnostic(place, "duplicate-name", message, fix, first.key.place))


def _start(path: Path) -> Place:
    return start_of(path.as_posix())


def _server_folder(folder: Path) -> Diagnostic:
    message = "these files make up one server, but each file in this folder is read as a server"
    fix = "give the folder above this one, or move the files into a subfolder"
    return Diagnostic(_start(folder), "server-folder", message, fix)


def _no_files(folder: Path) -> Diagnostic:
    fix = "add a .yaml file; `codegen init` writes one"
    return Diagnostic(_start(folder), "empty-folder", "this folder holds no spec", fix)
