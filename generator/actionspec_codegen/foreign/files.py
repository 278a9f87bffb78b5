"""The loader of the local files that `$ref`s name. Nothing is ever fetched."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar
from urllib.parse import unquote

from .data import MAX_BYTES, parse_data

ReadFile: TypeAlias = Callable[[Path], bytes]
T = TypeVar("T")


def is_url(address: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|//", address) is not None


def read_file(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Its bytes, or if there are more than `limit`, just enough of them to tell."""
    with path.open("rb") as stream:
        return stream.read(limit + 1)


def normalised(path: Path) -> Path:
    """The path with each `..` taken out as a URI's is, whatever links it passes through."""
    return Path(os.path.normpath(path))


def path_of(address: str, referrer: Path) -> Path:
    """The file that the part of a `$ref` before its `#` names, in the file `referrer`."""
    return normalised(referrer.parent / unquote(address).replace("\\", "/"))


class Loader(Generic[T]):
    """Reads and parses each file once. `prepare` makes its document from its path and value."""

    def __init__(self, read: ReadFile, prepare: Callable[[Path, Any], T]) -> None:
        self.read, self._prepare = read, prepare
        self.documents: dict[Path, T] = {}
        self.paths: set[Path] = set()
        """Every file that was asked for, whether or not it could be read."""

    def load(self, path: Path) -> T:
        """Raises what `read` does, or ValueError if the file is not JSON or YAML."""
        if path not in self.documents:
            self.paths.add(path)
            value = parse_data(self.read(path), path.as_posix())
            self.documents[path] = self._prepare(path, value)
        return self.documents[path]
