"""Carrying out a plan: all of it, or if anything stops it, none."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path

from .plan import Change

_STAGE = ".codegen-"
_STAGED = re.compile(r"[0-9]+\.(new|old|package)")


def write(changes: Sequence[Change], out: Path) -> None:
    """The caller holds the lock of `out`, unless it knows that no other build runs."""
    _remove_stages(out)
    if not changes:
        return
    out.mkdir(parents=True, exist_ok=True)
    # Everything slow, and everything that needs room, happens before the first file is touched.
    with tempfile.TemporaryDirectory(prefix=_STAGE, dir=out) as stage:
        others, packages = _stage_new_packages(changes, out, stage)
        for number, change in enumerate(others):
            if change.text is not None:
                _save(f"{stage}/{number}.new", change.text)
            if change.kind != "missing":
                shutil.copy2(change.path, f"{stage}/{number}.old", follow_symlinks=False)
        for folder in {os.path.dirname(change.path) for change in others}:
            os.makedirs(folder, exist_ok=True)
        with ExitStack() as undo:
            for package, staged in packages.items():
                # This fails if someone has saved a file there in the meantime.
                os.rename(staged, package)
                undo.callback(os.rename, package, staged)
            _swap(others, stage)
            undo.pop_all()
    for emptied in sorted({c.path.parent for c in changes if c.kind == "leftover"}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()


def _stage_new_packages(
    changes: Sequence[Change], out: Path, stage: str
) -> tuple[list[Change], dict[Path, str]]:
    """Stage each package that has no folder yet whole, so that one rename puts it in place.

    Returns the other changes, and where each such package is staged.
    """
    others: list[Change] = []
    packages: dict[Path, str] = {}
    depth = len(out.parts)
    for name, own in groupby(changes, key=lambda change: change.path.parts[depth]):
        if os.path.lexists(out / name):
            others += own
            continue
        staged = packages.setdefault(out / name, f"{stage}/{len(packages)}.package")
        files = {"/".join((staged, *c.path.parts[depth + 1 :])): c.text or "" for c in own}
        for folder in set(map(os.path.dirname, files)):
            os.makedirs(folder, exist_ok=True)
        for path, text in files.items():
            _save(path, text)
    return others, packages


def _save(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())


def _remove_stages(out: Path) -> None:
    """Remove the staging folders of builds that were killed."""
    for stage in out.glob(f"{_STAGE}*/"):
        if not stage.is_symlink() and all(map(_STAGED.fullmatch, os.listdir(stage))):
            shutil.rmtree(stage, ignore_errors=True)


def _swap(changes: Sequence[Change], stage: str) -> None:
    reached = -1
    try:
        for reached, change in enumerate(changes):
            if change.text is None:
                change.path.unlink()
            elif change.stub:
                _create(f"{stage}/{reached}.new", change.path)
            else:
                os.replace(f"{stage}/{reached}.new", change.path)
    except BaseException:
        for number in range(reached, -1, -1):
            with suppress(OSError):
                _undo(changes[number], f"{stage}/{number}.old")
        raise


def _create(staged: str, path: Path) -> None:
    """Unlike a rename, this never replaces a file that someone has saved in the meantime."""
    try:
        os.link(staged, path)
    except OSError:
        # Either the file is there now, or this disk has no hard links.
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(Path(staged).read_bytes())


def _undo(change: Change, old: str) -> None:
    if change.kind != "missing":
        os.replace(old, change.path)
    elif change.path.read_bytes() == (change.text or "").encode():
        change.path.unlink()
