"""Changes in a listed tool's schemas that the semantic comparison does not see.

These are unknown or malformed keywords, and text anywhere in the schema. A model reads all of it,
so an instruction works as well in a title, a default or an example as in a description.
"""

from collections.abc import Iterator
from typing import Any

from actionspec.schema.merge import BOUNDS
from actionspec.schema.references import References
from actionspec.schema.validate import validator
from actionspec.schema.walk import DISCRIMINATOR, HOLD_LIST, HOLD_MAP, HOLD_ONE, assertions

from ...findings import Finding, Rule, Where
from ...foreign.drafts import UNKNOWN_DRAFT, modernise
from ...quoting import as_json, code, escape_line
from ...sources.tool_list import SCHEMA_KEYS, Tool
from ..compare.identity import serialized
from ..paths import Path, format_path, subschemas, value_path
from .key_rules import KEY_CHANGED, Edit, same, text_edit, value_edit
from .rules import DESCRIPTION_CHANGED, HINT_CHANGED, TEXT_ADDED, UNDECIDED
from .selection import is_respelling

_CONSTRAINTS = BOUNDS | {"type", "enum", "required", "dependentRequired", "$ref"}
_CONSTRAINTS |= {"pattern", "format", "multipleOf", "uniqueItems"}
_HINTS = {"readOnly", "writeOnly", "contentEncoding", "contentMediaType", "$comment"}
_DIFFED_BY_WORD = ("description", "title")
_SUBSCHEMAS = HOLD_ONE | HOLD_LIST | HOLD_MAP
_READ = _SUBSCHEMAS | {"additionalItems", "dependencies", "const"}
_READ |= {"title", "default", "example", "examples", "deprecated", "discriminator", DISCRIMINATOR}
_READ |= {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef"}

_Keywords = dict[Path, dict[str, list[Any]]]


def raw_schema_changes(
    old: Tool, new: Tool, found: list[Finding], *, unknown: bool
) -> Iterator[Finding]:
    """The changes that `found` lacks. Without `unknown`, only those that may refuse a value."""
    for where, key in SCHEMA_KEYS.items():
        if not same(was := old.get(key), now := new.get(key)):
            more = list(_of_keywords(where, was, now, found))
            yield from (finding for finding in more if unknown or finding.rule == UNDECIDED)
            if unknown and where == "input":
                yield from _added_texts(was, now, found + more)


def _of_keywords(where: Where, old: Any, new: Any, found: list[Finding]) -> Iterator[Finding]:
    olds, news = _keywords(old), _keywords(new)
    known, after = serialized([old, [finding.facts for finding in found]]), serialized(new)
    olds |= {path: {} for path in news if path not in olds and _unused(path, after)}
    for path, keyword, was, now in _differing(olds, news):
        if keyword == "description":
            # A text that only moved, or that was shown already, needs no finding here.
            now = [text for text in now if serialized(text) not in known]
        if verdict := _verdict(keyword, was, now):
            rule, (wording, cause, _) = verdict
            at, facts = format_path(path), [where, keyword, was, now]
            message = f"{code(at) if at else f'the {where}'}: {wording}"
            yield Finding(rule, where, message, at, keyword, facts=facts, cause=cause)


def _keywords(written: Any) -> _Keywords:
    found: _Keywords = {}
    if not (schemas := subschemas(written)):
        return found
    references = References(schemas[0][1])
    for steps, schema in schemas:
        here = found.setdefault(value_path(steps), {})
        for keyword in schema.keys() - _READ - {"$ref"}:
            here.setdefault(keyword, []).append(schema[keyword])
        here.setdefault("pattern", []).extend(schema.get("patternProperties", ()))
        if "$ref" in schema and not _resolves(schema["$ref"], references):
            # What it was meant to name may be defined beside it.
            here.setdefault("$ref", []).append(assertions(schema))
    return found


def _resolves(reference: Any, references: References) -> bool:
    try:
        return references.locate(str(reference)) is not None
    except (TypeError, ValueError):
        return False


def _unused(path: Path, text: str) -> bool:
    return path[:1] in (("$defs",), ("definitions",)) and f'/{path[1]}"' not in text


def _differing(
    olds: _Keywords, news: _Keywords
) -> Iterator[tuple[Path, str, list[Any], list[Any]]]:
    for path in (path for path in news if path in olds):
        for keyword in sorted(olds[path].keys() | news[path].keys()):
            was, now = olds[path].get(keyword, []), news[path].get(keyword, [])
            if set(map(serialized, was)) != set(map(serialized, now)):
                yield path, keyword, was, now


def _verdict(keyword: str, was: list[Any], now: list[Any]) -> tuple[Rule, Edit] | None:
    if keyword == "description":
        texts = (" ".join(map(str, side)) for side in (was, now))
        return (DESCRIPTION_CHANGED, text_edit(keyword, *texts)) if now else None
    if keyword not in _CONSTRAINTS:
        sides = (side[0] if len(side) == 1 else side or None for side in (was, now))
        return HINT_CHANGED if keyword in _HINTS else KEY_CHANGED, value_edit(keyword, *sides)
    flawed = [[each for each in side if not _compiles(keyword, each)] for side in (was, now)]
    if same(*flawed):
        return None
    wording = f"{code(keyword)} changed, but cannot be read; undecided whether that matters"
    return UNDECIDED, Edit(wording, [keyword, flawed])


def _compiles(keyword: str, written: Any) -> bool:
    try:
        validator(modernise({keyword: written}, UNKNOWN_DRAFT, lambda text: None))
    except ValueError:
        return False
    return True


def _added_texts(old: Any, new: Any, found: list[Finding]) -> Iterator[Finding]:
    """One finding that quotes all such text, if there is any. `found` are the other findings."""
    known = serialized([old, [f.facts for f in found if f.keyword in _DIFFED_BY_WORD]])
    shown = " ".join(finding.message for finding in found)
    texts = {
        text: format_path(path) or "."
        for path, text in _prose(new)
        if serialized(text) not in known
        and escape_line(text) not in shown
        and as_json(text) not in shown
    }
    if texts:
        quoted = "; ".join(f"{code(at)}: {code(text, None)}" for text, at in texts.items())
        message = f"the input has new text at {quoted}"
        yield Finding(TEXT_ADDED, "input", message, facts=list(texts), cause=list(texts))


def _prose(written: Any) -> Iterator[tuple[Path, str]]:
    """Each description, and each other string of several words, with the place that it is about."""
    for steps, schema in subschemas(written):
        path = value_path(steps)
        for keyword in (keyword for keyword in schema if keyword not in _SUBSCHEMAS):
            for text in _strings(schema[keyword]):
                generated = keyword == "title" and path and is_respelling(text, str(path[-1]))
                if keyword == "description" or (len(text.split()) > 1 and not generated):
                    yield path, text


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(inner)
