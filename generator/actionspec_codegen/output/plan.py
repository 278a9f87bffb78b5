"""What a build would do to an output folder. Nothing here writes."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..render import PackageFiles
from . import user_files
from .manifest import MANIFEST, Manifest, files_in, manifest_text, read_text

# A server does not start unless these two match. With the contract first and `server.py` last,
# a build that is killed between them leaves no mixture that runs.
_RANKS = {"contract.json": -1, "server.py": 1}
_ATTRIBUTES = ".gitattributes"


@dataclass(frozen=True)
class Change:
    """One file to write, or with no text, to remove."""

    kind: Literal["changed", "missing", "leftover"]
    path: Path
    text: str | None = None
    stub: bool = False
    """The file will be the user's, so if it appears before it is written, it is kept."""


@dataclass
class Plan:
    """The changes that would bring an output folder up to date, and what else was found there."""

    changes: list[Change] = field(default_factory=list)
    """In an order that a later build can pick up from wherever this one is stopped."""
    errors: list[str] = field(default_factory=list)
    """Why nothing may be written."""
    warnings: list[str] = field(default_factory=list)
    untracked: list[Path] = field(default_factory=list)
    """Files in `schemas/` that no build wrote. They look served, and are not."""
    to_fix: list[str] = field(default_factory=list)
    """A sentence on each file of the user's that no longer fits. These fail `--check`."""
    removed: list[str] = field(default_factory=list)
    """The packages whose spec is gone."""


def plan(
    packages: Sequence[PackageFiles], out: Path, *, whole: bool, beside: Collection[str] = ()
) -> Plan:
    """What would make `out` hold these packages.

    Args:
        whole: They are all that `out` should hold, so any other is left over.
        beside: Other packages that are known to have a spec still.
    """
    result = Plan()
    built = {package.name for package in packages}
    folders = [folder for folder in files_in(out, "") if not folder.is_symlink()]
    others = [Manifest(folder) for folder in folders if folder.name not in built]
    for package in packages:
        _plan_package(package, out / package.name, result)
    for other in others:
        if whole:
            _plan_removal(other, packages, result)
        elif other.ours and other.folder.name not in beside:
            result.errors += user_files.hooks_left_behind(other, packages, out)
    return result


def _plan_package(package: PackageFiles, folder: Path, result: Plan) -> None:
    manifest, generated = Manifest(folder), dict(package.generated)
    if _ATTRIBUTES not in manifest.files and os.path.lexists(folder / _ATTRIBUTES):
        # It is the user's own, and nothing depends on ours.
        del generated[_ATTRIBUTES]
    leftovers = list(filter(manifest.may_remove, sorted(manifest.files - generated.keys())))
    changes = [Change("leftover", folder / name) for name in leftovers]
    to_move = user_files.handlers_to_move(folder, package)
    changes += [
        Change("missing", folder / name, stub(), stub=True)
        for name, stub in package.stubs.items()
        if not os.path.lexists(folder / name) and name not in to_move.values()
    ]

    # On a case-insensitive disk, a file that differs only in case goes with the leftover.
    removed = {name.lower() for name in leftovers}
    owned = manifest.files | ({MANIFEST} if manifest.ours else set())
    files = {MANIFEST: manifest_text(generated)}
    files |= sorted(generated.items(), key=lambda file: _RANKS.get(file[0], 0))
    for name, text in files.items():
        path = folder / name
        if name.lower() in removed or not os.path.lexists(path):
            changes.append(Change("missing", path, text))
        elif read_text(path) == text:
            continue
        elif name in owned and not path.is_dir():
            changes.append(Change("changed", path, text))
        else:
            problem = f"no build wrote {path.as_posix()}, so none will overwrite it; move it away"
            result.errors.append(problem)

    if changes:
        inner = {os.path.dirname(change.path) for change in changes}
        for link in filter(Path.is_symlink, sorted({folder, *map(Path, inner)})):
            problem = f"{link.as_posix()} is a link, and a build follows none; make it a folder"
            result.errors.append(problem)
    if manifest.ours and not os.path.lexists(folder / "hooks.py"):
        hooks = (folder / "hooks.py").as_posix()
        result.warnings.append(f"{hooks} was missing, and a fresh one has no `authorize`")
    result.changes += changes
    result.untracked += _untracked_schemas(folder, {*generated, *leftovers})
    result.to_fix += user_files.orphaned_handlers(folder, package, manifest.files, to_move)
    result.to_fix += user_files.missing_handlers(folder, package)
    result.warnings += user_files.former_names_in_hooks(folder, package)
    result.to_fix += user_files.stale_imports(folder, package)
    result.warnings += user_files.missing_functions(folder, package)


def _plan_removal(manifest: Manifest, packages: Sequence[PackageFiles], result: Plan) -> None:
    """Plan for a folder that no spec builds. It may be a package, or what is left of one."""
    folder = manifest.folder
    if manifest.ours:
        # The contract tells which schemas a build wrote, and the list which files, so they go last.
        listed = sorted(manifest.files, key=lambda name: (name == "contract.json", name))
        leftovers = [*filter(manifest.may_remove, listed), MANIFEST]
        result.changes += [Change("leftover", folder / name) for name in leftovers]
        result.removed.append(folder.name)
    elif not user_files.were_left_by_a_build(folder):
        return
    result.errors += user_files.orphaned_hooks(folder, packages)
    result.to_fix += user_files.orphaned_handlers(folder, None, manifest.files, {})


def _untracked_schemas(folder: Path, known: set[str]) -> list[Path]:
    return [p for p in files_in(folder / "schemas", ".json") if f"schemas/{p.name}" not in known]
