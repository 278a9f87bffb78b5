"""The committed list of intended changes: on each line, a change's id and then the reason."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...diagnostics import Diagnostic, Place, SourceFile, SpecError
from ..finding import ReviewError

_ID = r"[a-z-]+:[0-9a-f]{12}"


class Acceptance(NamedTuple):
    """Why a change is intended, and the line that says so."""

    reason: str
    place: Place


def read_accepted(path: Path) -> dict[str, Acceptance]:
    """The file's lines by id. Raises SpecError for each line that is not an id and a reason."""
    try:
        file = SourceFile(path.as_posix(), path.read_text("utf-8-sig").split("\n"))
    except OSError as error:
        raise ReviewError(f"cannot read {path.as_posix()}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReviewError(f"{path.as_posix()} is not UTF-8 text") from None
    accepted: dict[str, Acceptance] = {}
    problems: list[Diagnostic] = []
    for number, line in enumerate(file.lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        id, *rest = line.split(maxsplit=1)
        place = Place(file, number, line.index(id) + 1, len(id))
        reason = "".join(rest).strip()
        if not re.fullmatch(_ID, id):
            fix = "start the line with an id that `codegen diff` printed, or with `#`"
            problems.append(Diagnostic(place, "bad-id", "this is not the id of a change", fix))
        elif not any(map(str.isalnum, reason)):
            fix = "say after the id why the change is intended"
            problems.append(Diagnostic(place, "missing-reason", "this change has no reason", fix))
        else:
            accepted.setdefault(id, Acceptance(reason, place))
    if problems:
        raise SpecError(problems)
    return accepted


def append_accepted(path: Path, ids: Iterable[str], reason: str) -> None:
    """Add a line for each id, with the line ending that the file has."""
    before = path.read_bytes() if path.exists() else b""
    end = "\r\n" if b"\r\n" in before else "\n"
    lines = "".join(f"{id}  {reason}{end}" for id in ids)
    with path.open("ab") as file:
        file.write((lines if before[-1:] in (b"", b"\n") else end + lines).encode())
