"""What a build would do to an output folder. Nothing here writes."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..render import Package

MANIFEST = ".generated"

_MANIFEST_HEADER = (
    "# Files that `codegen build` wrote, and may rewrite or remove. Commit this too.\n"
)
# The list is read back from disk, where anything may have happened to it.
_REMOVABLE = re.compile(r"(?!hooks\.py$)\w+\.(py|json|md)|schemas/[\w.-]+\.(in|out)put\.json")


@dataclass(frozen=True)
class Change:
    kind: Literal["changed", "missing", "leftover"]
    path: Path
    text: str | None = None


@dataclass
class Plan:
    changes: list[Change] = field(default_factory=list)
    """In an order that a later build can pick up from wherever this one is stopped."""
    in_the_way: list[Path] = field(default_factory=list)
    """Files that no build wrote, where this one needs to write."""
    strays: list[Path] = field(default_factory=list)
    """Files in `schemas/` that no build wrote. They look served, and are not."""
    orphans: list[Path] = field(default_factory=list)
    """Handlers whose action is gone."""


def plan(packages: Sequence[Package], out: Path, *, whole: bool) -> Plan:
    """With `whole`, the packages are all that `out` should hold, so any other is left over."""
    found = Plan()
    if whole:
        built = {package.name for package in packages}
        gone = sorted({manifest.parent.name for manifest in out.glob(f"*/{MANIFEST}")} - built)
        packages = [*packages, *(Package(name, {}, {}) for name in gone)]
    for package in packages:
        _plan_package(package, out / package.name, found)
    return found


def _plan_package(package: Package, folder: Path, found: Plan) -> None:
    listed = _read(folder / MANIFEST) or ""
    owned = set(filter(_REMOVABLE.fullmatch, listed.splitlines()))
    leftovers = [
        name for name in sorted(owned - package.generated.keys()) if (folder / name).is_file()
    ]
    found.changes += [Change("leftover", folder / name) for name in leftovers]
    if package.generated:
        manifest = _MANIFEST_HEADER + "".join(f"{name}\n" for name in sorted(package.generated))
        if listed != manifest:
            found.changes.append(
                Change("changed" if listed else "missing", folder / MANIFEST, manifest)
            )
    else:
        found.changes.append(Change("leftover", folder / MANIFEST))

    # On a case-insensitive disk, a file that differs only in case goes with the leftover.
    removed = {name.lower() for name in leftovers}
    for name, text in package.generated.items():
        path = folder / name
        if name.lower() in removed or not os.path.lexists(path):
            found.changes.append(Change("missing", path, text))
        elif _read(path) != text:
            if name in owned and not path.is_dir():
                found.changes.append(Change("changed", path, text))
            else:
                found.in_the_way.append(path)
    for name, stub in package.stubs.items():
        if not os.path.lexists(folder / name):
            found.changes.append(Change("missing", folder / name, stub()))

    known = owned | package.generated.keys()
    found.strays += [
        p for p in _listed(folder / "schemas", ".json") if f"schemas/{p.name}" not in known
    ]
    found.orphans += _orphans(folder / "handlers", package)


def _orphans(folder: Path, package: Package) -> Iterator[Path]:
    for path in _listed(folder, ".py"):
        is_handler = rf"^(async )?def {re.escape(path.stem)}\("
        unknown = f"handlers/{path.name}" not in package.stubs
        if unknown and re.search(is_handler, _read(path) or "", re.MULTILINE):
            yield path


def _listed(folder: Path, suffix: str) -> list[Path]:
    return (
        [folder / n for n in sorted(os.listdir(folder)) if n.endswith(suffix)]
        if folder.is_dir()
        else []
    )


def _read(path: Path) -> str | None:
    """Text mode reads CRLF as LF, so a checkout on Windows is not a change."""
    return path.read_text("utf-8", "replace") if path.is_file() else None
