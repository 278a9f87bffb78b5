"""Problems in a spec, each shown at its place with a way to fix it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from actionspec.jsontext import INVISIBLE

_WINDOW = 120


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A spec file's path and lines, from which a diagnostic quotes."""

    path: str
    lines: list[str]


class Place(NamedTuple):
    """A run of characters on one line of a spec file. Lines and columns count from 1."""

    file: SourceFile
    line: int
    column: int
    width: int = 1

    def __str__(self) -> str:
        return f"{self.file.path}:{self.line}:{self.column}"

    def following(self) -> str:
        """The start of what comes after it on its line."""
        end = self.column - 1 + self.width
        return self.file.lines[self.line - 1][end : end + 80]


def start_of(path: str) -> Place:
    """The place for a problem with a whole file, which has no line to quote."""
    return Place(SourceFile(path, []), 1, 1)


@dataclass(frozen=True)
class Diagnostic:
    """One error in a spec: where it is, its stable code, what is wrong and how to fix it."""

    place: Place
    code: str
    message: str
    fix: str
    other: Place | None = None
    """Where the first of two clashing things stands."""

    def __str__(self) -> str:
        lines = [f"{self.place}: error[{self.code}]: {self.message}"]
        lines += _excerpt(self.place, self.fix)
        if self.other:
            lines += [f"  the other is at {self.other}", *_excerpt(self.other, "")]
        return "\n".join(map(printable, lines))


class SpecError(Exception):
    """Every problem that one run found, in the order of the files."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sorted(
            dict.fromkeys(diagnostics), key=lambda d: (d.place.file.path, *d.place[1:3])
        )
        super().__init__()

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def printable(text: str) -> str:
    """One line of text that cannot steer a terminal."""
    return INVISIBLE.sub(" ", text).replace("\n", " ")


def _excerpt(place: Place, note: str) -> list[str]:
    if place.line > len(place.file.lines):
        return [f"      = {note}"]
    start = max(0, place.column - 1 - _WINDOW // 2) if place.column > _WINDOW else 0
    text = place.file.lines[place.line - 1][start : start + 2 * _WINDOW]
    indent = place.column - 1 - start
    carets = "^" * max(1, min(place.width, len(text) - indent))
    return [f"{place.line:5} | {text}", f"      | {' ' * indent}{carets} {note}".rstrip()]
