"""Which files make which server."""

from collections.abc import Mapping
from pathlib import Path

from .. import names
from ..diagnostics import Diagnostic, Place, SourceFile, SpecError
from .check import check
from .checked import Spec
from .yaml.load import MAX_BYTES, load
from .yaml.nodes import Entry, Map
from .yaml.read import Reader

SUFFIXES = (".yaml", ".yml")


def load_specs(path: Path, *, or_one: bool = False) -> list[Spec]:
    """Every server in a folder, or the one in a file. Raises SpecError with every problem.

    With `or_one`, a folder whose files make sense only together is itself the server.
    """
    problems: list[Diagnostic] = []
    specs: list[Spec] = []
    packages: dict[str, Path] = {}
    servers = _entries(path) if path.is_dir() else [path]
    if not servers:
        problems.append(_no_files(path))
    for server in servers:
        stem = server.name if server.is_dir() else server.stem
        package = names.package_name(stem)
        if (first := packages.setdefault(package, server)) != server:
            message = f"this and {first.as_posix()} would both be the package `{package}`"
            problems.append(Diagnostic(_start(server), "name-collision", message, "rename one"))
        try:
            if not (files := spec_files(server)):
                raise SpecError([_no_files(server)])
            specs.append(read_spec(stem, {file.as_posix(): _read(file) for file in files}))
        except SpecError as error:
            problems += error.diagnostics
    if not problems:
        return specs
    if (together := _as_one_server(path, servers)) and or_one:
        return [together]
    raise SpecError([_one_server(path)] if together else problems)


def _as_one_server(folder: Path, entries: list[Path]) -> Spec | None:
    """Files that fail as servers of their own may be meant to be read together."""
    if len(entries) < 2 or any(entry.is_dir() for entry in entries):
        return None
    try:
        return read_spec(folder.resolve().name, {file.as_posix(): _read(file) for file in entries})
    except SpecError:
        return None


def read_spec(stem: str, files: Mapping[str, bytes]) -> Spec:
    """The server that these files, by path, make up. Raises SpecError with every problem."""
    problems: list[Diagnostic] = []
    merged = Map(Place(SourceFile(next(iter(files)), []), 1, 1), {})
    readable = True
    for path, data in files.items():
        try:
            if (document := load(path, data, problems)) is not None:
                _merge(merged, Reader(problems).entries(document), problems)
        except SpecError as error:
            problems += error.diagnostics
            readable = False
    # Without one of its files, the rest of a server would seem to lack types that it has.
    spec = check(names.package_name(stem), stem, merged, problems) if readable else None
    if spec is None or problems:
        raise SpecError(problems)
    return spec


def spec_files(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The spec files at or below a path, in an order that no file system changes."""
    if not path.is_dir():
        return [path]
    # A link back to a folder on the way here leads only to files that are already listed.
    if (folder := path.resolve()) in above:
        return []
    return [file for entry in _entries(path) for file in spec_files(entry, (*above, folder))]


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


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        problem = Diagnostic(_start(file), "unreadable", str(error.strerror), "check the file")
        raise SpecError([problem]) from None


def _merge(merged: Map, sections: Mapping[str, Entry], problems: list[Diagnostic]) -> None:
    for section, (key, value) in sections.items():
        if section.startswith("x-"):
            continue
        if not merged.entries:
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
    return Place(SourceFile(path.as_posix(), []), 1, 1)


def _one_server(folder: Path) -> Diagnostic:
    message = "these files make up one server, but each file in this folder is read as a server"
    fix = "give the folder above this one, or move the files into a subfolder"
    return Diagnostic(_start(folder), "server-folder", message, fix)


def _no_files(folder: Path) -> Diagnostic:
    fix = "add a .yaml file; `codegen init` writes one"
    return Diagnostic(_start(folder), "empty-folder", "this folder holds no spec", fix)
