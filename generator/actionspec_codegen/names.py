"""Every Python name and file name that is made from a name in a spec."""

import keyword
import re
from collections.abc import Collection, Container
from functools import cache
from unicodedata import ucd_3_2_0 as unicode  # Frozen tables: the same names on every Python.

from actionspec.spelling import words
from anyascii import anyascii

EDITOR_SCHEMA = "spec.schema.json"
"""The file beside a project's specs from which an editor completes them."""

_NOT_LATIN = re.compile(r"[^\W\x00-\u036f]+")
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(?=\.|$)", re.IGNORECASE)
_MAX_CLASS_NAME = 100

_MODEL_ATTRIBUTES = frozenset(
    {"self", "Config", "construct", "copy", "dict", "from_orm", "json", "parse_file", "parse_obj"}
    | {"parse_raw", "schema", "schema_json", "update_forward_refs", "validate", "mro", "register"}
    | {f"model_{name}" for name in ("computed_fields", "config", "construct", "copy", "dump")}
    | {f"model_{name}" for name in ("dump_json", "extra", "fields", "fields_set", "json_schema")}
    | {f"model_{name}" for name in ("parametrized_name", "post_init", "rebuild", "validate")}
    | {"model_validate_json", "model_validate_strings", "cls", "from_record"}
)
_ERROR_ATTRIBUTES = frozenset({"self", "args", "with_traceback", "add_note", "mro"})


def package_name(stem: str) -> str:
    name = _module(re.sub(r"\W+", "_", _letters(stem).lower()).strip("_"), "server")
    return f"{name}_" if name == "actionspec" else name


def function_name(action: str) -> str:
    """An action's handler file, handler function and client method."""
    name = _module(_snake_case(action), "action")
    return f"{name}_" if name == "needs_approval" else name


def action_class_prefix(action: str) -> str:
    """What the classes of an action's input and success start with."""
    return class_name(function_name(action)).rstrip("_")


def handler_file(action: str) -> str:
    """The path of an action's handler in its package."""
    return f"handlers/{function_name(action)}.py"


def file_stem(action: str) -> str:
    """Windows cannot hold a file that is named like a device, whatever follows the first dot."""
    return _DEVICE.sub(r"\1_", action, count=1) if _DEVICE.match(action) else action


def file_key(action: str) -> str:
    """Equal for two actions whose files would be one on a case-insensitive disk."""
    return file_stem(action).lower()


def class_name(name: str) -> str:
    """A type's or an error's class."""
    if re.fullmatch(r"[A-Z][A-Za-z0-9_]*", name):
        return f"{name}_" if keyword.iskeyword(name) else name
    pascal = capitalised(name)
    return class_name(pascal if pascal[:1].isalpha() else f"Type{pascal}")


@cache
def capitalised(name: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in words(name))


def romanised(text: str) -> str:
    """The text with the letters of other scripts in Latin ones, such as `YongHu` for Chinese."""
    return text if text.isascii() else _NOT_LATIN.sub(lambda run: anyascii(run[0]), text)


def unused(name: str, *taken: Container[str]) -> str:
    """The name, with the lowest number that sets it apart if it needs one."""
    candidate, number = name, 1
    while any(candidate in names for names in taken):
        number += 1
        candidate = f"{name}{number}"
    return candidate


def inline_class(owner: str, part: str) -> str:
    """What an object or enum without a name of its own is called."""
    return (owner + (capitalised(part) or "Value"))[:_MAX_CLASS_NAME]


def model_fields(wire_names: Collection[str], classes: Collection[str]) -> dict[str, str]:
    """Each field's attribute: its own name wherever Python and pydantic allow that."""
    return _attributes(wire_names, _MODEL_ATTRIBUTES.union(classes))


def error_fields(wire_names: Collection[str]) -> dict[str, str]:
    return _attributes(wire_names, _ERROR_ATTRIBUTES | {"message", "remediation"})


def _attributes(wire_names: Collection[str], reserved: frozenset[str]) -> dict[str, str]:
    attributes = {wire: _identifier(wire) for wire in wire_names}
    # No attribute is another field's wire name, so pydantic can take either without doubt.
    taken = set(wire_names)
    for wire, name in attributes.items():
        if name != wire or name in reserved:
            wanted = f"{name}_" if name in reserved else name
            attributes[wire] = unused(wanted, taken, reserved)
            taken.add(attributes[wire])
    return attributes


@cache
def _snake_case(name: str) -> str:
    return "_".join(words(name)).lower()


@cache
def _identifier(wire: str) -> str:
    name = re.sub(r"\W+", "_", _letters(wire)).lstrip("_")
    name = name if name == wire else name.rstrip("_")
    if not name[:1].isalpha():
        name = f"field_{name}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) else name


def _letters(text: str) -> str:
    """Python folds identifiers to NFKC, so only what that leaves alone can stay."""
    return "".join(
        c if c.isascii() or (unicode.category(c)[0] == "L" and c.isidentifier()) else " "
        for c in unicode.normalize("NFKC", text)
    )


def _module(name: str, kind: str) -> str:
    if not name[:1].isalpha():
        return f"{kind}_{name}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) or _DEVICE.fullmatch(name) else name
