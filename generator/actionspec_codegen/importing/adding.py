"""Adds a draft's actions to a spec on disk, by inserting lines and changing none."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actionspec.contract.upstreams import ADDED
from actionspec.schema.walk import Subschema, map_children

from .. import names
from ..diagnostics import SpecError
from ..reading.yaml.nodes import entries_at
from ..sources.errors import SourceError
from ..spec import Spec, read_spec, spec_files
from .draft import WRITE_ANCHOR, Draft
from .repeats import rename_types, types_used
from .yaml_text import dump

_TOP_LEVEL = re.compile(r"^[^\s#]", re.MULTILINE)


@dataclass(frozen=True)
class SavedSpec:
    """A spec that builds, with the bytes of each of its files by path."""

    path: Path
    files: dict[str, bytes]
    spec: Spec

    @classmethod
    def read(cls, path: Path, name: str) -> "SavedSpec":
        """Raises SourceError if there is none, and SpecError if it does not build."""
        if not path.exists() or not (found := spec_files(path)):
            raise SourceError(f"{path.as_posix()} holds no spec to add to; import without --add")
        files = {file.as_posix(): file.read_bytes() for file in found}
        return cls(path, files, read_spec(name, files))


def add(saved: SavedSpec, draft: Draft, name: str, *, share_writes: bool) -> None:
    """Adds the draft's entries, once it is known that all that was there means what it did.

    With `share_writes`, new writes take their access from the anchor of the file that they join.
    """
    _fit_types(draft, saved, draft.finish(name).spec)
    draft.sections = draft.additions
    texts = {path: _decoded(data) for path, data in saved.files.items()}
    for stem, sections in draft.layout(split=saved.path.is_dir()).items():
        own = (saved.path / f"{stem}.yaml" if stem else saved.path).as_posix()
        has_anchor = re.search(rf"&{WRITE_ANCHOR}\s", texts.get(own, ""))
        if has_anchor and sections.pop(f"x-{WRITE_ANCHOR}", None) and not share_writes:
            sections["actions"] = {action: draft.actions[action] for action in sections["actions"]}
        for section, entries in sections.items():
            if entries and section != "server":
                is_local = section == "actions" or section.startswith("x-")
                holders = (
                    ()
                    if is_local
                    else (p for p in (own, *texts) if _heading(section, texts.get(p, "")))
                )
                path = next(iter(holders), own)
                texts[path] = _inserted(texts.get(path, draft.header("../")), section, entries)
    files = {path: _encoded(text, saved.files.get(path, b"")) for path, text in texts.items()}
    _check(saved.spec, name, files)
    for path, data in files.items():
        if data != saved.files.get(path):
            _replace(Path(path).resolve(), data)


def _fit_types(draft: Draft, saved: SavedSpec, alone: Spec) -> None:
    """Shares each type that the spec has unchanged, and renames one whose name means another."""
    ours, theirs = alone.declared.types, saved.spec.declared.types
    definitions = draft.types.definitions
    used = types_used(draft.actions.values(), definitions)
    same = {
        name
        for name in used
        if name in theirs and _as_written(ours.get(name, {})) == _as_written(theirs[name])
    }
    same = {n for n in same if same.issuperset(types_used([{"success": n}], definitions))}
    taken = {*theirs, *entries_at(saved.spec.document, "errors")}
    renamed: dict[str, str] = {}
    for name in (name for name in used if name in taken and name not in same):
        renamed[name] = names.unused(name, taken, definitions, renamed.values())
        draft.note(f"the spec's {name} is not the document's, so new actions use {renamed[name]}")
    for name in same:
        del definitions[name]
    rename_types(definitions, draft.actions, renamed)


def _as_written(schema: Subschema) -> Subschema:
    """Returns a type without `_notes`, which it has only while it is some action's success."""
    if not isinstance(schema, dict):
        return schema
    written = map_children(schema, _as_written)
    fields = written.pop("properties", {})
    own = {k: each for k, each in fields.items() if not (isinstance(each, dict) and ADDED in each)}
    return written | {"properties": own}


def _heading(section: str, text: str) -> re.Match[str] | None:
    return re.search(rf"""^["']?{section}["']? *:(.*)\n?""", text, re.MULTILINE)


def _inserted(text: str, section: str, entries: dict[str, Any]) -> str:
    """Returns a file's text with entries at the end of a section, in its indentation."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text += "" if text.endswith("\n") else newline
    heading, _, body = dump({section: entries}).partition("\n")
    if found := _heading(section, text):
        if not re.fullmatch(r"\s*(&\S+\s*)?(#.*)?", found[1]):
            raise SourceError(f"nothing was added, since `{section}` is not a block of lines")
        following = _TOP_LEVEL.search(text, found.end())
        end = _before_trailer(text, following.start() if following else len(text))
        first = re.search(r"^( +)[^\s#]", text[found.end() : end], re.MULTILINE)
        lines = "\n" + re.sub("^  ", first[1] if first else "  ", body, flags=re.MULTILINE)
    else:
        # An anchor must come before the actions that use it.
        actions = _heading("actions", text)
        end = _before_trailer(text, actions.start()) if actions else len(text)
        lines = f"\n{heading}\n{body}"
    return text[:end] + lines.replace("\n", newline) + text[end:]


def _before_trailer(text: str, end: int) -> int:
    """Returns `end`, moved back over the blank lines and comments that lead up to it."""
    while end:
        start = text.rfind("\n", 0, end - 1) + 1
        if text[start:end].strip() and text[start] != "#":
            return end
        end = start
    return end


def _check(before: Spec, name: str, files: dict[str, bytes]) -> None:
    try:
        actions = read_spec(name, files).contract.actions
    except SpecError as error:
        reason = error.diagnostics[0].message
        raise SourceError(f"nothing was added, since the spec would not build: {reason}") from None
    for action, was in before.contract.actions.items():
        if actions.get(action) != was:
            raise SourceError(f"nothing was added, since that would change the action {action}")


def _decoded(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))


def _encoded(text: str, before: bytes) -> bytes:
    return text.encode(json.detect_encoding(before))


def _replace(file: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".codegen-", dir=file.parent) as staging:
        (staged := Path(staging, file.name)).write_bytes(data)
        if file.exists():
            shutil.copymode(file, staged)
        staged.replace(file)
