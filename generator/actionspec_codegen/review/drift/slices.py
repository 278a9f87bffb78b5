"""One operation's schemas in both releases, small enough to compare.

An API's types may all refer to each other, so that a whole document stands behind each answer.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any

from actionspec.schema.validate import Validator, validator
from actionspec.schema.walk import Schema, Subschema, assertions, map_children

from ...keywords import DEFS, def_name, def_names

_MAX_DEFINITIONS = 100


def without_prose(schema: Subschema) -> Any:
    """The schema without its prose. `oneOf` reads as `anyOf`, which most APIs mean by it."""
    if not isinstance(schema, dict):
        return schema
    kept = assertions(schema) | ({"default": schema["default"]} if "default" in schema else {})
    if "oneOf" in kept and "anyOf" not in kept:
        kept["anyOf"] = kept.pop("oneOf")
    return map_children(kept, without_prose)


class Components:
    """The named schemas in one release of an API description."""

    def __init__(self, stated: dict[str, Schema]) -> None:
        self.stated = stated
        self.plain: dict[str, Schema] = {
            name: without_prose(schema) for name, schema in stated.items()
        }
        self.references = {name: def_names(schema) for name, schema in self.plain.items()}

    def reached(
        self, schema: Schema, opens: Callable[[str], bool] = lambda name: True
    ) -> dict[str, Schema]:
        """The definitions that a schema needs. One that `opens` refuses stands for any object."""
        found = {name: self.plain[name] for name in def_names(schema)}
        waiting = list(found)
        for outer in waiting:
            for name in (name for name in self.references[outer] if name not in found):
                found[name] = self.plain[name] if opens(name) else {"type": "object"}
                waiting += [name] if opens(name) else []
        return found

    def accepts(self, schema: Schema, value: Any) -> bool:
        """Whether a value fits a schema of this release, exactly as the document states it."""
        if schema.keys() == {"$ref"}:
            return self._validator.is_valid({def_name(schema): value})
        needed = {name: self.stated[name] for name in self.reached(schema)}
        return validator(schema | {"$defs": needed}).is_valid(value)

    @cached_property
    def _validator(self) -> Validator:
        every = {name: {"$ref": DEFS + name} for name in self.stated}
        return validator({"properties": every, "$defs": self.stated})


class Slicer:
    """Cuts pairs of schemas out of two releases, whose operations give these `answers`."""

    def __init__(self, old: Components, new: Components, answers: Iterable[Schema]) -> None:
        self.old, self.new = old, new
        own = {name for schema in answers for name in def_names(schema)}
        self._resources = {
            name
            for name in own & old.plain.keys() & new.plain.keys()
            if old.plain[name].get("type") == new.plain[name].get("type") == "object"
        }
        self._changed = {name for name in old.plain if old.plain[name] != new.plain.get(name)}
        self._reaches_a_change = cache(
            lambda name: not self._changed.isdisjoint(old.reached({"$ref": DEFS + name}))
        )

    def differ(self, was: Schema, now: Schema) -> bool:
        return was != now or any(map(self._reaches_a_change, def_names(was)))

    def pair(self, was: Schema, now: Schema) -> tuple[Schema, Schema]:
        """Both schemas with their definitions.

        Where those are many, a nested type that another operation answers with is left closed. Its
        changes are reported for that operation.
        """
        before, after = self.old.reached(was), self.new.reached(now)
        if len(before) > _MAX_DEFINITIONS:
            own = {*def_names(was), *def_names(now)}

            def opens(name: str) -> bool:
                return name in own or name not in self._resources

            before, after = self.old.reached(was, opens), self.new.reached(now, opens)
        return was | {"$defs": before}, now | {"$defs": after}
