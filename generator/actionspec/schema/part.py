"""A place in a published schema, which can be asked whether a value fits there."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import quote

from .validate import Validator, validator, validator_at
from .walk import Subschema, as_object, descendants, resolve, union_members


class Part:
    def __init__(self, schema: Subschema, pointer: str = "#", whole: "Part | None" = None) -> None:
        self.schema = as_object(schema)
        self.pointer = pointer
        self._whole = whole or self
        self._parts: dict[str, Part] = whole._parts if whole else {pointer: self}

    @cached_property
    def validator(self) -> Validator:
        if self._whole is self or not any("$ref" in s for _, s in descendants(self.schema)):
            return validator(self.schema)
        return validator_at(self._whole.schema, self.pointer)

    @cached_property
    def accepts(self) -> Callable[[Any], bool]:
        return self.validator.is_valid

    def at(self, *steps: str | int) -> "Part":
        escaped = (quote(str(s).replace("~", "~0").replace("/", "~1"), safe="$") for s in steps)
        return self.part("/".join([self.pointer, *escaped]))

    @cached_property
    def target(self) -> "Part | None":
        """What its `$ref` names, if that is a JSON pointer."""
        reference = self.schema.get("$ref", "")
        return None if resolve(self._whole.schema, reference) is None else self.part(reference)

    @cached_property
    def fields(self) -> "dict[str, Part]":
        return {name: self.at("properties", name) for name in self.schema.get("properties", {})}

    @cached_property
    def rest(self) -> "Part | None":
        """The schema of every key that is not a field, if one schema covers them all."""
        covers = "additionalProperties" in self.schema and "patternProperties" not in self.schema
        return self.at("additionalProperties") if covers else None

    @cached_property
    def items(self) -> "Part | None":
        """The schema of every item, if one schema covers them all."""
        covers = "items" in self.schema and "prefixItems" not in self.schema
        return self.at("items") if covers else None

    @cached_property
    def members(self) -> "list[Part]":
        """The members of a union; none for any other schema."""
        if not (members := union_members(self.schema)):
            return []
        keyword = next((k for k in ("anyOf", "oneOf") if self.schema.get(k) == members), None)
        path = (
            [keyword] if keyword else ["dependentSchemas", self.schema["x-discriminator"], "anyOf"]
        )
        return [self.at(*path, index) for index in range(len(members))]

    @cached_property
    def alternatives(self) -> "list[Part]":
        """Itself, with references followed and unions opened at any depth."""
        inner = [self.target] if self.target else self.members
        return [leaf for part in inner for leaf in part.alternatives] or [self]

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that it may accept; empty if it does not say."""
        if "type" in self.schema:
            stated = self.schema["type"]
            return frozenset([stated] if isinstance(stated, str) else stated)
        return frozenset(map(json_type, self.constants or ()))

    @property
    def constants(self) -> list[Any] | None:
        return [self.schema["const"]] if "const" in self.schema else self.schema.get("enum")

    def part(self, pointer: str) -> "Part":
        """The part of the same schema at a JSON pointer."""
        if pointer not in self._parts:
            schema = resolve(self._whole.schema, pointer)
            assert schema is not None
            self._parts[pointer] = Part(schema, pointer, self._whole)
        return self._parts[pointer]


_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def json_type(value: Any) -> str:
    return "null" if value is None else _TYPES.get(type(value), "object")
