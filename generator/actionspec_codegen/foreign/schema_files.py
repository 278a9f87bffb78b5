"""The JSON Schema files that specs refer to, and where each `$ref` in them leads."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from actionspec.schema.references import References
from actionspec.schema.walk import Schema, Subschema, descendants, pointer_to, resolve

from ..keywords import JSON_TYPES
from .drafts import UNKNOWN_DRAFT, draft_of, modernise_id
from .files import Loader, ReadFile, is_url, path_of

_ANCHORS = ("$anchor", "$dynamicAnchor")
_SPEC_KEYS = {
    "server",
    "include",
    "settings",
    "upstreams",
    "databases",
    "types",
    "errors",
    "actions",
}
_TYPE_KEYS = {"fields", "union", "schema", "values", "secret", "scale"}


class BadReference(Exception):
    """A `$ref` gives no schema. Its arguments are a diagnostic's code, message and fix."""


class SourceDocument:
    """A JSON value that holds schemas: a schema file, an API description, or a spec's `schema:`."""

    def __init__(self, path: Path, value: Any) -> None:
        self.path = path
        self.root: Schema = value if isinstance(value, dict) else {}
        self.value = value
        self.draft = draft_of(self.root)
        self.has_nullable = self.draft == UNKNOWN_DRAFT and not re.match(
            r"3\.[1-9]", str(self.root.get("openapi"))
        )
        """Whether `nullable: true` admits null, as in OpenAPI before 3.1."""
        self.resources: dict[int, str] = {}
        """By the id of each schema that has an `$id`, its pointer."""
        for steps, schema in descendants(self.root):
            modernise_id(schema, self.draft)
            if not all(isinstance(schema.get(key, ""), str) for key in _ANCHORS):
                raise TypeError("an anchor is not text")
            if isinstance(schema.get("$id"), str):
                self.resources[id(schema)] = pointer_to(steps)

    @cached_property
    def references(self) -> References:
        return References(self.root)


class Target(NamedTuple):
    """The schema that a `$ref` leads to, with its document and its pointer there."""

    document: SourceDocument
    pointer: str
    schema: Subschema

    def __str__(self) -> str:
        return self.document.path.as_posix() + self.pointer.removesuffix("#")


class SchemaFiles(Loader[SourceDocument]):
    """Reads each schema file once for all the specs of a build."""

    def __init__(self, read: ReadFile) -> None:
        super().__init__(read, SourceDocument)
        self.included: set[Path] = set()
        """The files that a spec's `include` names."""
        self.warnings: list[str] = []
        """What bundling has left out of the files so far."""

    def follow(self, reference: str, document: SourceDocument, holder: str) -> Target:
        """What a `$ref` in the schema at `holder` names. Raises BadReference."""
        address, _, fragment = reference.partition("#")
        pointer = document.references.locate(reference, holder)
        if pointer is None and address:
            document = self._open(address, document.path)
            if _is_spec(document.root):
                message = (
                    f"{document.path.as_posix()} is a spec, and its types are not JSON Schemas"
                )
                fix = f"write `include: [{address}]` at the top of this file, and name the type"
                raise BadReference("schema-file", message, fix)
            if not fragment and isinstance(document.value, dict | bool):
                return Target(document, "#", document.value)
            pointer = document.references.locate(f"#{fragment}") if fragment else None
        if pointer is None or (schema := resolve(document.root, pointer)) is None:
            message = f"{document.path.as_posix()} has no schema at `#{fragment}`"
            raise BadReference("bad-schema", message, "correct what follows the `#`")
        return Target(document, pointer, schema)

    def _open(self, address: str, referrer: Path) -> SourceDocument:
        if is_url(address) or address.startswith(("/", "\\")):
            message = f"{referrer.as_posix()} refers to {address}, which is not a relative path"
            fix = "a URL is never fetched; save the schema, and refer to it as `./name.json`"
            raise BadReference("schema-file", message, fix)
        path = path_of(address, referrer)
        try:
            return self.load(path)
        except OSError as error:
            message = f"cannot read {path.as_posix()}: {error.strerror or error}"
            fix = f"give a path that is relative to {referrer.as_posix()}"
            raise BadReference("schema-file", message, fix) from None
        except ValueError as error:
            raise BadReference("schema-file", str(error), "correct that file") from None
        except (AttributeError, TypeError):
            message = f"{path.as_posix()} is not a JSON Schema: a keyword has the wrong type"
            raise BadReference("bad-schema", message, "correct that file") from None


def _is_spec(root: Schema) -> bool:
    """A file of schemas may keep them under `types` too, but writes none in the spec's language."""
    keys = {key for key in root if not key.startswith("x-")}
    if not keys <= _SPEC_KEYS or not isinstance(types := root.get("types", {}), dict):
        return False
    return bool(keys - {"types", "errors", "settings"}) or any(
        isinstance(definition, str) or (isinstance(definition, dict) and _has_spec_keys(definition))
        for definition in types.values()
    )


def _has_spec_keys(definition: Schema) -> bool:
    kind = definition.get("type", "null")
    is_expression = isinstance(kind, str) and kind not in JSON_TYPES
    return is_expression or not _TYPE_KEYS.isdisjoint(definition)
