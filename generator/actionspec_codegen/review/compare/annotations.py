"""Compares annotations, the keywords that validate nothing, such as `description`."""

from typing import Any

from actionspec.jsontext import canonical
from actionspec.schema.samples.cases import Case
from actionspec.schema.walk import MEDIA

from .gap import Gap
from .limits import enforced

_KEYWORDS = (
    *("description", "default", MEDIA, "title", "examples", "deprecated", "format"),
    *("readOnly", "writeOnly", "contentEncoding", "contentMediaType"),
)


def differing(lefts: list[Case], rights: list[Case]) -> list[Gap]:
    """A gap for each annotation that differs, whether it is on a union or on its member."""
    ours, theirs = _annotations(lefts), _annotations(rights)
    return [
        Gap("annotation", keyword, _only(said, theirs[keyword]), _only(theirs[keyword], said))
        for keyword, said in ours.items()
        if said.keys() != theirs[keyword].keys()
    ]


def _annotations(found: list[Case]) -> dict[str, dict[str, Any]]:
    stated: dict[str, dict[str, Any]] = {keyword: {} for keyword in _KEYWORDS}
    for part in dict.fromkeys(part for case in found for part in case.parts):
        for keyword in part.schema.keys() & stated.keys():
            value = part.schema[keyword]
            if keyword != "format" or not enforced(value):
                stated[keyword][canonical(value)] = value
    return stated


def _only(ours: dict[str, Any], theirs: dict[str, Any]) -> list[Any]:
    return [ours[text] for text in sorted(ours) if text not in theirs]
