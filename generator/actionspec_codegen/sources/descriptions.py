"""A Swagger or OpenAPI document, and the local files that its references name."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from actionspec.schema.walk import lookup

from ..foreign.files import Loader, is_url, path_of, read_file
from .errors import SourceError, parse_source


class Description:
    """A Swagger 2.0 or OpenAPI 3 document.

    Another file is read when a reference to it is first followed, and only if it lies under
    `folder`. Nothing is fetched. References in other files are rewritten to start at `folder`.
    """

    def __init__(self, root: dict[str, Any], origin: str, folder: Path | None) -> None:
        self.root, self.origin, self.folder = root, origin, folder
        self.version = _version(root, origin)
        """One of "2.0", "3.0" and "3.1". OpenAPI 3.2 only adds fields, so it counts as 3.1."""
        self._path = Path(Path(origin).name)
        self._files = Loader(self._read, _rebased)
        self._files.documents[self._path] = root

    def lookup(self, reference: str) -> Any:
        """Returns what a `$ref` names. Raises SourceError if it cannot be followed."""
        address, _, pointer = reference.partition("#")
        value = self._file(address) if address else self.root
        try:
            if pointer and not unquote(pointer).startswith("/"):
                return next(m for m in _mappings(value) if m.get("$anchor") == pointer)
            return lookup(value, "#" if pointer == "/" else f"#{pointer}")
        except (LookupError, StopIteration):
            raise SourceError(f"the reference {reference} names nothing") from None

    def resolve(self, value: Any) -> Any:
        """Returns the value, or what it refers to with the keys beside each `$ref` added."""
        seen = set()
        while isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
            if reference in seen:
                raise SourceError(f"the reference {reference} leads back to itself")
            seen.add(reference)
            beside = {key: item for key, item in value.items() if key != "$ref"}
            value = self.lookup(reference)
            if beside and isinstance(value, dict):
                value = value | beside
        return value

    def mapping(self, value: Any) -> dict[str, Any]:
        """Resolves a value that should be a mapping. Anything else counts as an empty one."""
        return found if isinstance(found := self.resolve(value), dict) else {}

    def shape(self, value: Any) -> dict[str, Any]:
        """Like `mapping`, for a look at a value whose broken reference is reported elsewhere."""
        try:
            return self.mapping(value)
        except SourceError:
            return {}

    def members(self, schema: Any, *keywords: str) -> Iterator[dict[str, Any]]:
        """Yields a schema as written, and its members under these keywords at any depth."""
        waiting, seen = [schema], set()
        for each in waiting:
            if id(each) not in seen:
                seen.add(id(each))
                yield (keys := self.shape(each))
                waiting += [m for k in keywords if isinstance(keys.get(k), list) for m in keys[k]]

    def fields(self, schema: Any) -> dict[str, Any]:
        """Returns the fields that a schema or any of its members declares, as they are written."""
        parts = self.members(schema, "allOf", "anyOf", "oneOf")
        return {n: f for part in parts for n, f in self.shape(part.get("properties")).items()}

    def items(self, value: Any) -> list[Any]:
        """Resolves a value that should be a list. Anything else counts as an empty one."""
        return found if isinstance(found := self.resolve(value), list) else []

    def text(self, value: Any) -> str:
        """Resolves a value that should be text. Anything else counts as empty text."""
        try:
            found = self.resolve(value)
        except SourceError:
            return ""
        if isinstance(found, bool) or not isinstance(found, str | int | float):
            return ""
        return str(found).replace("\r\n", "\n").strip()

    def _file(self, address: str) -> Any:
        if is_url(address):
            raise SourceError(f"{address} is a URL, and nothing is fetched")
        try:
            return self._files.load(path_of(address, self._path))
        except ValueError as error:
            raise SourceError(str(error)) from None

    def _read(self, path: Path) -> bytes:
        address = path.as_posix()
        if self.folder is None:
            raise SourceError(f"{address} cannot be found from {self.origin}")
        try:
            file = (self.folder / address).resolve()
            if not file.is_relative_to(self.folder.resolve()):
                raise SourceError(f"{address} is outside the document's folder, so it is not read")
            if not file.is_file():
                raise SourceError(f"there is no file {address}")
            return read_file(file)
        except (OSError, ValueError, RuntimeError) as error:
            raise SourceError(f"cannot read {address}: {error}") from None


def is_description(value: Any) -> bool:
    """Whether a parsed file says that it is a Swagger or OpenAPI document."""
    return isinstance(value, dict) and not value.keys().isdisjoint({"openapi", "swagger"})


def read_description(data: bytes, origin: str, folder: Path | None) -> Description | None:
    """Returns None if the JSON or YAML in `data` does not say that it is an API description."""
    value = parse_source(data, origin)
    return Description(value, origin, folder) if is_description(value) else None


def _version(root: dict[str, Any], origin: str) -> str:
    key = "openapi" if "openapi" in root else "swagger"
    match = re.match(r"([23])(?:\.(\d+)|$)", str(root[key]).strip())
    if not match:
        raise SourceError(
            f"{origin} says `{key}: {str(root[key])[:40]}`; "
            "only Swagger 2.0 and OpenAPI 3.0 to 3.2 can be read"
        )
    return "2.0" if match[1] == "2" else "3.0" if match[2] in (None, "0") else "3.1"


def _rebased(path: Path, value: Any) -> Any:
    """Makes the references in the file at `path` start at the document's folder."""
    address = path.as_posix()

    def rebased(reference: str) -> str:
        if reference.startswith("#"):
            return address + reference
        if is_url(reference):
            return reference
        return posixpath.join(posixpath.dirname(address), reference)

    for mapping in _mappings(value):
        if isinstance(mapping.get("$ref"), str):
            mapping["$ref"] = rebased(mapping["$ref"])
        if "propertyName" in mapping and isinstance(tags := mapping.get("mapping"), dict):
            mapping["mapping"] = {
                tag: rebased(to) if re.search(r"[#/]|\.(ya?ml|json)$", str(to)) else to
                for tag, to in tags.items()
            }
    return value


def _mappings(value: Any) -> list[dict[str, Any]]:
    """Every mapping in a value, once, even if YAML's aliases put it in several places."""
    found: dict[int, dict[str, Any]] = {}
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), list):
            waiting += each
        elif isinstance(each, dict) and id(each) not in found:
            found[id(each)] = each
            waiting += each.values()
    return list(found.values())
