"""The one validator configuration. Builds, calls and diffs all judge values with it."""

import jsonschema_rs

from .walk import Subschema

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


def validator(schema: Subschema) -> Validator:
    """Compile a 2020-12 schema. Raises ValueError if it is not one, or refers outside itself."""
    return jsonschema_rs.Draft202012Validator(
        schema, offline=True, validate_formats=True, formats=_FORMATS, email_options=_EMAIL
    )
