"""Carrying out a plan: all of it, or if anything stops it, none."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .plan import Change


def write(changes: Sequence[Change], out: Path) -> None:
    if not changes:
        return
    out.mkdir(parents=True, exist_ok=True)
    # Everything slow, and everything that needs room, happens before the first file is touched.
    with tempfile.TemporaryDirectory(prefix=".codegen-", dir=out) as name:
        stage = Path(name)
        for number, change in enumerate(changes):
            if change.text is not None:
                (stage / f"{number}.new").write_bytes(change.text.encode())
            if change.kind != "missing":
                shutil.copy2(change.path, stage / f"{number}.old", follow_symlinks=False)
        for folder in {change.path.parent for change in changes}:
            folder.mkdir(parents=True, exist_ok=True)
        _swap(changes, stage)
    for folder in sorted({c.path.parent for c in changes if c.kind == "leftover"}, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _swap(changes: Sequence[Change], stage: Path) -> None:
    reached = -1
    try:
        for reached, change in enumerate(changes):
            if change.text is None:
                change.path.unlink()
            else:
                os.replace(stage / f"{reached}.new", change.path)
    except BaseException:
        for number in range(reached, -1, -1):
            change = changes[number]
            with suppress(OSError):
                if change.kind != "missing":
                    os.replace(stage / f"{number}.old", change.path)
                elif not (stage / f"{number}.new").exists():
                    change.path.unlink()
        raise
