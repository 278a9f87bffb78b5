"""The one validator configuration. Builds, calls and diffs all validate values with it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from . import decimals
from .walk import Schema, Subschema

Registry = jsonschema_rs.Registry
Validator = jsonschema_rs.Validator

_EMAIL = jsonschema_rs.EmailOptions(allow_display_text=False)
_is_date = jsonschema_rs.Draft202012Validator({"format": "date"}, validate_formats=True).is_valid
_is_datetime = jsonschema_rs.Draft202012Validator(
    {"format": "date-time"}, validate_formats=True
).is_valid

# RFC 3339 admits the year 0000 and leap seconds. Python's types hold neither, and a handler must
# not be given some nearby moment instead.
_FORMATS = {
    "date": lambda text: _is_date(text) and text[:4] != "0000",
    "date-time": lambda text: _is_datetime(text) and text[:4] != "0000" and text[17:19] != "60",
}


_OPTIONS: dict[str, Any] = {
    "offline": True,
    "validate_formats": True,
    "formats": _FORMATS,
    "email_options": _EMAIL,
}
_KEYWORDS: dict[str, Any] = {decimals.DECIMAL: decimals.Keyword}
_URI = "urn:actionspec:schema"


def validator(schema: Subschema, keywords: dict[str, Any] | None = None) -> Validator:
    """Compile a 2020-12 schema. Raises ValueError if it is not one, or refers outside itself."""
    return jsonschema_rs.Draft202012Validator(
        schema, keywords=_KEYWORDS | (keywords or {}), **_OPTIONS
    )


def registry_of(root: Schema) -> Registry:
    """A whole schema, prepared once for `validator_at` to compile any of its subschemas."""
    return Registry([(_URI, root)], draft=jsonschema_rs.Draft202012)


def validator_at(registry: Registry, pointer: str, keywords: dict[str, Any]) -> Validator:
    """Compile a subschema, whose references may lead anywhere in its root."""
    reference = {"$ref": _URI + pointer}
    return jsonschema_rs.Draft202012Validator(
        reference, registry=registry, keywords=_KEYWORDS | keywords, **_OPTIONS
    )


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether a text has a match. For a caller's text, `costs.matches` bounds the time."""
    return validator({"pattern": pattern}).is_valid
