"""Carrying out a plan: all of it, or if anything stops it, none."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .plan import Change

_STAGE = ".codegen-"
_STAGED = re.compile(r"[0-9]+\.(new|old)")


def write(changes: Sequence[Change], out: Path) -> None:
    """The caller holds the lock of `out`, unless it knows that no other build runs."""
    _remove_stages(out)
    if not changes:
        return
    out.mkdir(parents=True, exist_ok=True)
    # Everything slow, and everything that needs room, happens before the first file is touched.
    with tempfile.TemporaryDirectory(prefix=_STAGE, dir=out) as stage:
        for number, change in enumerate(changes):
            if change.text is not None:
                with open(f"{stage}/{number}.new", "wb") as file:
                    file.write(change.text.encode())
            if change.kind != "missing":
                shutil.copy2(change.path, f"{stage}/{number}.old", follow_symlinks=False)
        for folder in {os.path.dirname(change.path) for change in changes}:
            os.makedirs(folder, exist_ok=True)
        _swap(changes, stage)
    for emptied in sorted({c.path.parent for c in changes if c.kind == "leftover"}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()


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
