"""The template language of error messages, approval questions and upstream requests.

`{repo}` is a field, `{settings.token}` a setting, and `{caller.id}`, `{caller.tenant}` and
`{caller.claims.org}` are the verified caller. A doubled brace stands for a brace.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from .. import jsontext
from ..context import Caller
from ..errors import Forbidden
from ..models import MISSING

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
"""A doubled brace, or a placeholder with its name as the group."""

Source: TypeAlias = Literal["field", "setting", "caller", "claim"]
Lookup: TypeAlias = Callable[[str], Any]
"""Gives the value that a placeholder's name stands for, or MISSING if it was left out."""

_PREFIXES: dict[str, Source] = {"settings.": "setting", "caller.claims.": "claim"}


def source(name: str, fields: Collection[str]) -> tuple[Source, str] | None:
    """Where a placeholder's value comes from, and its key there. None if it names nothing."""
    if name in fields:
        return "field", name
    if name in ("caller.id", "caller.tenant"):
        return "caller", name.removeprefix("caller.")
    for prefix, kind in _PREFIXES.items():
        if name.startswith(prefix) and name != prefix:
            return kind, name.removeprefix(prefix)
    return None


@dataclass(frozen=True)
class Values:
    """The lookup for one call. It raises Forbidden for a claim that the caller's token lacks."""

    declared: Collection[str]
    """The names of all fields, including those that were left out."""
    fields: Mapping[str, Any] = field(repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    caller: Caller | None = None

    def __call__(self, name: str) -> Any:
        match source(name, self.declared):
            case "field", key:
                return self.fields.get(key, MISSING)
            case "setting", key:
                return self.settings.get(key, MISSING)
            case "caller", key if (own := getattr(self.caller, key, None)) is not None:
                return own
            case "claim", key if self.caller is not None:
                if (claim := self.caller.claims.get(key)) is None:
                    raise Forbidden(f"This action needs the claim `{key}`, which the caller lacks.")
                return claim
        raise LookupError(f"the placeholder {{{name}}} has no value in this call")


def names(template: Any) -> Iterator[str]:
    """The name of each placeholder in a text, or in the texts at any depth of a JSON value."""
    if isinstance(template, str):
        yield from (match[1] for match in PLACEHOLDER.finditer(template) if match[1] is not None)
    elif isinstance(template, dict | list | tuple):
        for part in template.values() if isinstance(template, dict) else template:
            yield from names(part)


def uses_caller(template: Any) -> bool:
    """Whether a placeholder in a JSON value reads the caller's id, tenant or claims."""
    return any(name.startswith("caller.") for name in names(template))


def claims(template: Any) -> list[str]:
    """The caller's claims that the placeholders in a JSON value read, in order of their names."""
    sources = {source(name, ()) for name in names(template)}
    return sorted(found[1] for found in sources if found and found[0] == "claim")


def sole_placeholder(text: str) -> str | None:
    """The name of the placeholder, if the text is one placeholder and nothing else."""
    match = PLACEHOLDER.fullmatch(text)
    return match[1] if match else None


def as_text(value: Any) -> str:
    """A value as it reads inside longer text: a string bare, and anything else as JSON."""
    return value if isinstance(value, str) else jsontext.dumps(value)


def substitute(text: str, spell: Callable[[str], str]) -> str:
    """The text with each placeholder replaced by what `spell` gives for its name."""
    return PLACEHOLDER.sub(lambda match: match[0][0] if match[1] is None else spell(match[1]), text)


def fill_message(text: str, lookup: Lookup) -> str:
    """Text for a caller to read, in which an absent value is empty and a long one is cut."""

    def spell(name: str) -> str:
        value = lookup(name)
        return "" if value is MISSING else jsontext.cut(as_text(value))

    return substitute(text, spell)


def fill_text(text: str, lookup: Lookup) -> Any:
    """Text for a request, with each value in full. MISSING if any of them is absent."""
    values = {name: lookup(name) for name in names(text)}
    if any(value is MISSING for value in values.values()):
        return MISSING
    return substitute(text, lambda name: as_text(values[name]))


def fill(template: Any, lookup: Lookup, in_text: Callable[[str, Lookup], Any] = fill_text) -> Any:
    """A JSON value with its placeholders filled, at any depth.

    A placeholder that is a whole value keeps its type. If its value is absent, so is the key or
    item that held it. `in_text` fills the placeholders inside longer text.
    """
    if isinstance(template, dict):
        filled = {key: fill(item, lookup, in_text) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not MISSING}
    if isinstance(template, list | tuple):
        return [item for each in template if (item := fill(each, lookup, in_text)) is not MISSING]
    if not isinstance(template, str):
        return template
    name = sole_placeholder(template)
    return in_text(template, lookup) if name is None else lookup(name)
