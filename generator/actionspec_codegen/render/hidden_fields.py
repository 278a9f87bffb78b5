"""Which fields of a model its `repr` must leave out."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from actionspec.schema.redact import has_secrets
from actionspec.schema.walk import SAME_VALUE, Schema, Subschema, children, descendants, is_secret

from ..graph import reachable, reaching
from ..spec.publish import type_name, type_names
from . import forms

_APPLY_TO_FIELDS_TOO = {*SAME_VALUE, "patternProperties"}


class HiddenFields:
    """Finds the fields that each generated model must leave out of its `repr`.

    A nested model hides its own secrets, so the field that holds that model is still shown.
    """

    def __init__(self, types: Mapping[str, Schema], roots: Iterable[Schema]) -> None:
        """`roots` are the schemas that have no name: inputs, successes and so on."""
        schemas = [*types.values(), *roots]
        marked = [inner for each in schemas for _, inner in descendants(each) if is_secret(inner)]
        self._any = bool(marked)
        if not marked:
            return
        mentions = {name: type_names(schema) for name, schema in types.items()}
        self._holding = reaching([name for name in types if has_secrets(types[name])], mentions)

        # Every part of a secret is secret, in whichever class it stands.
        named = [name for schema in marked for name in type_names(schema)]
        inside = [*marked, *(types[name] for name in reachable(named, mentions))]
        self._inside = {id(inner) for schema in inside for _, inner in descendants(schema)}

        bare = {name: list(self._outside_models(schema)) for name, schema in types.items()}
        edges = {name: list(filter(None, map(type_name, parts))) for name, parts in bare.items()}
        self._exposing = reaching([n for n in types if any(map(self._shows, bare[n]))], edges)

    def of(self, model: Schema) -> Collection[str]:
        """The fields of an object whose values may be secret, or show a secret in their `repr`."""
        if not self._any:
            return ()
        fields: Schema = model["properties"]
        if id(model) in self._inside or self._held_under(model, *_APPLY_TO_FIELDS_TOO):
            return fields
        return {name for name, field in fields.items() if self._may_show(field)}

    def hides_extra(self, model: Schema) -> bool:
        """Whether a key that is not one of its fields may hold a secret."""
        if not self._any:
            return False
        return id(model) in self._inside or self._held_under(model, *model.keys() - {"properties"})

    def _may_show(self, field: Subschema) -> bool:
        parts = self._outside_models(field)
        return any(self._shows(part) or type_name(part) in self._exposing for part in parts)

    def _outside_models(self, schema: Subschema) -> Iterator[Schema]:
        """A schema and its parts, down to the names, models and plain JSON in it."""
        if isinstance(schema, dict):
            yield schema
            if not forms.is_model(schema) and not _is_json(schema):
                for _, child in children(schema):
                    yield from self._outside_models(child)

    def _shows(self, schema: Schema) -> bool:
        if forms.is_model(schema):
            return is_secret(schema) or self._held_under(schema, "items", "prefixItems")
        return is_secret(schema) or (_is_json(schema) and self._holds(schema))

    def _held_under(self, schema: Schema, *keywords: str) -> bool:
        chosen = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
        return any(self._holds(child) for _, child in children(chosen))

    def _holds(self, schema: Subschema) -> bool:
        parts = (inner for _, inner in descendants(schema))
        return any(is_secret(part) or type_name(part) in self._holding for part in parts)


def _is_json(schema: Schema) -> bool:
    """Whether objects somewhere inside it may arrive as dicts, whose `repr` shows everything."""
    regular = ("anyOf", "oneOf", "items", "additionalProperties")
    irregular = any(steps[0] not in regular for steps, _ in children(schema))
    return irregular or forms.is_plain(schema) or forms.is_untyped(schema)
