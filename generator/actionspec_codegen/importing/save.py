"""Puts an imported spec on disk, without harm to files that an import did not write."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ..sources.errors import SourceError
from ..spec import spec_files

_IMPORTED = re.compile(rb"# yaml-language-server: .*\n# Imported from ")


def check_free(out: Path) -> None:
    """Raises SourceError unless `out` is absent or an empty folder."""
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise SourceError(
            f"{out.as_posix()} exists; choose another name, or pass --force to overwrite it"
        )


def save(out: Path, files: Mapping[str, str], *, as_folder: bool, force: bool) -> None:
    """Writes the one file as `out`, or the files into the folder `out`.

    In a folder, the files of an earlier import go, since they would define its actions twice.
    """
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".codegen-", dir=out.parent) as staging:
        for name, text in files.items():
            Path(staging, name).write_bytes(text.encode())
        # A slow server leaves time for the file to appear after the first look.
        if not force:
            check_free(out)
        if as_folder:
            out.mkdir(exist_ok=True)
        for name in files:
            Path(staging, name).replace(out / name if as_folder else out)
    for file in spec_files(out) if as_folder else ():
        if file.parent == out and file.name not in files and _IMPORTED.match(file.read_bytes()):
            file.unlink()


def build_commands(out: Path) -> list[str]:
    """Returns the shell commands that build the spec that was saved as `out`.

    A server of several files is built through the folder above it, which holds only specs.
    """
    if not out.is_dir():
        return [f"codegen build {shlex.quote(out.as_posix())}"]
    if out.parent.resolve() != Path.cwd().resolve():
        return [f"codegen build {shlex.quote(out.parent.as_posix())}"]
    return [f"mkdir -p specs && mv {shlex.quote(out.as_posix())} specs/", "codegen build specs"]
