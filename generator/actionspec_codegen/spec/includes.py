"""`include`: the `types` and `errors` that a server takes from other files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from ..diagnostics import SpecError
from ..foreign.files import ReadFile, is_url, normalised, path_of
from ..reading.yaml.load import load
from ..reading.yaml.nodes import Entry, Map, Node, Scalar, Seq, entries_at
from ..reading.yaml.read import Reader
from .keys import DOCUMENT

KEY = "include"
TAKEN = ("types", "errors")
MAX_DEPTH = 32


class Includes:
    """Follows the `include` keys of one server's files. Each file is taken once."""

    def __init__(self, own: Collection[str], read: ReadFile, reader: Reader) -> None:
        self._own = {normalised(Path(path)).resolve() for path in own}
        self._read, self._reader = read, reader
        self._seen: set[Path] = set()
        self.paths: set[Path] = set()
        """The included files, less those that are the server's own."""
        self.complete = True
        """False once a file could not be taken."""

    def follow(self, node: Node, chain: tuple[Path, ...]) -> Iterator[dict[str, Entry]]:
        """The sections to take for an `include` in the last file of `chain`, at any depth."""
        self.complete &= isinstance(node, Seq)
        for address, place in self._reader.names(node).items():
            path = path_of(address, chain[-1])
            if problem := _problem(address, path, chain):
                self._reader.report(place, "include", *problem)
                self.complete = False
                continue
            if path.resolve() in self._seen:
                continue
            self._seen.add(path.resolve())
            try:
                document = load(path.as_posix(), self._read(path), self._reader.problems)
            except OSError as error:
                message = f"cannot read {path.as_posix()}: {error.strerror or error}"
                fix = f"give the path of a file, relative to {chain[-1].as_posix()}"
                self._reader.report(place, "include", message, fix)
                self.complete = False
            except SpecError as error:
                self.paths.add(path)
                self._reader.problems += error.diagnostics
                self.complete = False
            else:
                yield from self._sections(document, (*chain, path))

    def names(self, document: Map, key: str) -> frozenset[str]:
        """The names in a section of the merged document that came from included files."""
        paths, entries = {path.as_posix() for path in self.paths}, entries_at(document, key)
        return frozenset(name for name in entries if entries[name].key.place.file.path in paths)

    def _sections(
        self, document: Node | None, chain: tuple[Path, ...]
    ) -> Iterator[dict[str, Entry]]:
        entries = self._reader.entries(document) if document else {}
        if KEY in entries:
            yield from self.follow(entries[KEY].value, chain)
        if document and chain[-1].resolve() not in self._own:
            self.paths.add(chain[-1])
            written = {key: entry for key, entry in entries.items() if not key.startswith("x-")}
            self._reader.section(Map(document.place, written), DOCUMENT, "a spec")
            yield {key: entries[key] for key in TAKEN if key in entries}


def _problem(address: str, path: Path, chain: tuple[Path, ...]) -> tuple[str, str] | None:
    if is_url(address) or address.startswith(("/", "\\")) or "\0" in str(path):
        return f"`{address}` is not a relative path", "write it as `../common/money.yaml`"
    if path.resolve() in (earlier := [each.resolve() for each in chain]):
        ring = (*chain[earlier.index(path.resolve()) :], path)
        message = "these files include each other: " + " -> ".join(p.as_posix() for p in ring)
        return message, "remove one `include`"
    if len(chain) > MAX_DEPTH:
        return f"includes may be nested {MAX_DEPTH} deep", "include the file directly"
    return None


def listed_errors(document: Map) -> set[str]:
    """The errors that its actions name."""
    return {
        item.text
        for _, action in entries_at(document, "actions").values()
        if isinstance(action, Map) and "errors" in action.entries
        if isinstance(names := action.entries["errors"].value, Seq)
        for item in names.items
        if isinstance(item, Scalar)
    }
