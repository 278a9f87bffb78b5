"""A spec that an importer has put together, and the checked files that hold it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import names
from ..diagnostics import Diagnostic, SpecError, printable
from ..reading.yaml.load import MAX_BYTES
from ..sources.errors import SourceError
from ..spec import Spec, read_spec
from .definitions import NamedTypes
from .repeats import name_repeats, types_used
from .yaml_text import Anchored, MergeKey, dump

WRITE_ANCHOR = "write"
_OWN_FILES = ("server", "types")


@dataclass(frozen=True)
class Imported:
    """The files of a spec that passes every check of a build."""

    files: Mapping[str, str]
    """The text of each file, by its name."""
    notes: tuple[str, ...]
    """What was dropped or changed, each in one line."""
    left_out: int
    spec: Spec

    @property
    def text(self) -> str:
        """The spec, if it is a single file."""
        (text,) = self.files.values()
        return text


@dataclass
class Draft:
    """The parts of a spec as JSON data, before they are checked and laid out."""

    comment: str
    server: dict[str, Any]
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The sections that go with `server`, such as `settings`."""
    additions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Those of their entries that a spec lacks, if the draft is to be added to one."""
    types: NamedTypes = field(default_factory=NamedTypes)
    actions: dict[str, dict[str, Any]] = field(default_factory=dict)
    writes: dict[str, Any] = field(default_factory=dict)
    """The keys that all writes share, which are written once, under an anchor."""
    files: dict[str, str] = field(default_factory=dict)
    """For each action, the stem of its file in a folder."""
    labels: dict[str, str] = field(default_factory=dict)
    """What the source calls each action."""
    notes: dict[str, None] = field(default_factory=dict)
    """Each note once, in order."""
    left_out: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes[printable(text)] = None

    def leave_out(self, action: str, reason: str) -> None:
        self.actions.pop(action, None)
        self.left_out.append(f"{self.labels.get(action, action)}: left out: {reason}")
        self.note(self.left_out[-1])

    def finish(self, name: str, *, split: bool = False) -> Imported:
        """Lays the spec out, as one file or several, without the actions that a build refuses.

        Raises SourceError if no action is left, or if the fault is not in an action or a type.
        """
        name_repeats(self.types.definitions, self.actions)
        while self.actions:
            files = {
                f"{stem or name}.yaml": f"{self.header('../' if split else '')}\n{dump(sections)}"
                for stem, sections in self.layout(split=split).items()
            }
            encoded = {path: text.encode() for path, text in files.items()}
            if max(map(len, encoded.values())) > MAX_BYTES:
                fix = (
                    "import less of it" if split else "give a folder as --out, or import less of it"
                )
                raise SourceError(f"a spec file may hold 8 MiB, and this needs more; {fix}")
            try:
                spec = read_spec(name, encoded)
            except SpecError as error:
                self._leave_out_refused(error.diagnostics)
            else:
                return Imported(files, tuple(self.notes), len(self.left_out), spec)
        more = f" (and {len(self.left_out) - 1} more)" if len(self.left_out) > 1 else ""
        raise SourceError(f"nothing can be imported: {self.left_out[0]}{more}")

    def layout(self, *, split: bool) -> dict[str, dict[str, dict[str, Any]]]:
        """Returns the sections of each file by its stem, which is empty for a single file."""
        server, types = {"server": self.server, **self.sections}, {"types": self._types()}
        if split:
            groups: dict[str, dict[str, Any]] = {}
            for action, keys in self.actions.items():
                stem = names.file_stem(self.files.get(action) or "actions")
                stem += "_actions" if stem in _OWN_FILES else ""
                groups.setdefault(stem, {})[action] = keys
            files = {"server": server} | ({"types": types} if types["types"] else {})
            files |= {stem: self._with_anchor(own) for stem, own in groups.items()}
        else:
            files = {"": server | types | self._with_anchor(self.actions)}
        return {stem: {k: v for k, v in own.items() if v} for stem, own in files.items()}

    def header(self, up: str) -> str:
        """Returns the comments that start a file. `up` leads from it to the editor's schema."""
        lines = [f"yaml-language-server: $schema={up}{names.EDITOR_SCHEMA}"]
        return "".join(f"# {line}\n" for line in [*lines, *self.comment.splitlines()])

    def _types(self) -> dict[str, Any]:
        definitions = self.types.definitions
        used = types_used(self.actions.values(), definitions)
        return {name: definitions[name] for name in sorted(used)}

    def _with_anchor(self, actions: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """Returns the sections that hold some actions. An anchor serves only its own file."""
        shared = self.writes
        merged = {
            name: {"<<": MergeKey(WRITE_ANCHOR)}
            | {k: v for k, v in keys.items() if k not in shared}
            for name, keys in actions.items()
            if shared and shared.items() <= keys.items()
        }
        anchor = {f"x-{WRITE_ANCHOR}": Anchored(WRITE_ANCHOR, shared)} if merged else {}
        return {**anchor, "actions": actions | merged}

    def _leave_out_refused(self, diagnostics: list[Diagnostic]) -> None:
        reasons: dict[tuple[str, str], str] = {}
        for diagnostic in diagnostics:
            reasons.setdefault(_owner(diagnostic), diagnostic.message)
        before = len(self.actions)
        for action, keys in list(self.actions.items()):
            used = [("types", name) for name in types_used([keys], self.types.definitions)]
            if owner := next((o for o in [("actions", action), *used] if o in reasons), None):
                where = f"in the type {owner[1]}, " if owner[0] == "types" else ""
                self.leave_out(action, where + reasons[owner])
        if len(self.actions) == before:
            (section, entry), reason = next(iter(reasons.items()))
            raise SourceError(f"no spec can hold this (at `{section}.{entry}`): {reason}")


def literal(text: str) -> str:
    """Returns a template that stands for exactly this text."""
    return text.replace("{", "{{").replace("}", "}}")


def distinct_action_names(wanted: list[str], longest: int) -> list[str]:
    """Numbers each name that is the same as an earlier one, in Python or on disk."""
    given = []
    taken: set[str] = set()
    for stem in wanted:
        name, number = stem, 1
        while (spellings := {f"{names.function_name(name)}.py", names.file_key(name)}) & taken:
            number += 1
            name = f"{stem[: longest - 8]}_{number}"
        taken |= spellings
        given.append(name)
    return given


def _owner(diagnostic: Diagnostic) -> tuple[str, str]:
    """Returns the section and the entry in which a diagnostic stands, in a file that we wrote."""
    lines = diagnostic.place.file.lines

    def keys_above(indent: str) -> Iterator[str]:
        for number in reversed(range(min(diagnostic.place.line, len(lines)))):
            if match := re.match(rf"{indent}[\"']?([\w.-]+)", lines[number]):
                yield match[1]

    return next(keys_above(""), ""), next(keys_above("  "), "")
