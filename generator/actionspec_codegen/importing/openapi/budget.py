"""Keeps types small enough to list, by leaving their largest nested objects untyped.

In some APIs every type leads to every other, so each tool would carry the whole document.
"""

import json

from actionspec.schema.walk import Schema

from ...foreign.document import Document, map_parts, parts
from ...graph import dependencies_first
from ...keywords import Steps, annotations, def_name, def_names

_ENVELOPE_FIELDS = 8
"""An object with no more fields than this has twice the budget, so a page can hold its items."""
_NESTED = ("properties", "items", "additionalProperties", "anyOf")
"""The keywords under which a looser schema makes the whole looser."""


def fit_to_budget(document: Document, budget: int) -> Document:
    """Returns the document with each object near `budget` bytes, once its types are inlined.

    An object's own fields always stay. The root is only a holder, and has no budget.
    """
    trimmer = _Trimmer(document, budget)
    for name in dependencies_first(trimmer.mentions):
        trimmer.done[name] = trimmer.fitted(document.defs[name])
    root = map_parts(document.root, lambda _, part: trimmer.fitted(part)[0])
    return Document(root, {name: schema for name, (schema, _) in trimmer.done.items()})


class _Trimmer:
    def __init__(self, document: Document, budget: int) -> None:
        self.defs, self.budget = document.defs, budget
        self.mentions = {name: def_names(schema) for name, schema in document.defs.items()}
        self.own_sizes = {name: len(json.dumps(schema)) for name, schema in document.defs.items()}
        self.done: dict[str, tuple[Schema, int]] = {}

    def fitted(self, schema: Schema) -> tuple[Schema, int]:
        """Returns the schema within its budget, and its size with every type inlined."""
        if "$ref" in schema:
            name = def_name(schema)
            if name in self.done:
                return schema, _own_size(schema) + self.done[name][1]
            kept = schema if self.is_small_cycle(name) else self.untyped(schema)
            return kept, _own_size(kept)
        fitted = {steps: self.fitted(part) for steps, part in parts(schema)}
        size = _own_size(schema) + sum(len(str(at[-1])) + n for at, (_, n) in fitted.items())
        fields = schema.get("properties", ())
        allowed = self.budget * (2 if len(fields) <= _ENVELOPE_FIELDS else 1)
        if fields and size > allowed:
            size = self.cut(fitted, size, allowed)
        return map_parts(schema, lambda steps, _: fitted[steps][0]), size

    def cut(self, fitted: dict[Steps, tuple[Schema, int]], size: int, allowed: int) -> int:
        """Leaves the largest parts untyped until the rest fit, and returns the new size."""
        for steps, (part, before) in sorted(fitted.items(), key=lambda item: -item[1][1]):
            if size > allowed and steps[0] in _NESTED:
                fitted[steps] = self.fitted(self.untyped(part))
                size += fitted[steps][1] - before
        return size

    def untyped(self, schema: Schema) -> Schema:
        """Returns the schema with `object` in place of each outermost object in it."""
        target = Document({}, self.defs).target(schema)
        if "properties" in target and target.get("type") == "object":
            return {"type": "object"} | annotations(schema)
        if "$ref" in schema:
            small = self.done.get(def_name(schema), ({}, self.budget))[1] < self.budget // 8
            kind = {"type": target["type"]} if "type" in target else {}
            return schema if small else kind | annotations(schema)
        if "oneOf" in schema:
            return annotations(schema)
        return map_parts(schema, lambda at, part: self.untyped(part) if at[0] in _NESTED else part)

    def is_small_cycle(self, name: str) -> bool:
        """Whether a type that leads back to itself fits the budget, with all that it leads to."""
        reached, size = [name], 0
        for each in reached:
            size += self.own_sizes[each]
            if size > self.budget:
                return False
            reached += [other for other in self.mentions[each] if other not in reached]
        return True


def _own_size(schema: Schema) -> int:
    """About how many bytes a schema takes without its subschemas."""
    holders = {steps[0] for steps, _ in parts(schema)}
    own = {key: None if key in holders else value for key, value in schema.items() if key != "$ref"}
    return len(json.dumps(own, separators=(",", ":"))) + 4
