"""The Python types of a spec: a class for each object, an alias for each other name.

A type admits every value that its schema does. Constraints stay with the validator.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from actionspec.models import MEDIA_CLASSES
from actionspec.models.classes import Entry, action_key
from actionspec.schema.decimals import DECIMAL, is_decimal
from actionspec.schema.walk import MEDIA, Schema, Subschema, is_closed, union_members

from .. import names
from ..spec import Spec
from ..spec.publish import FROM_FILE, type_name
from . import forms
from .class_table import class_table
from .expressions import (
    ANY,
    FORMATS,
    NONE,
    SCALARS,
    Alias,
    Class,
    Definition,
    Field,
    Union,
    dict_of,
    joined,
    list_of,
    literal_of,
    local_names,
    merged,
    named,
    only_name,
)
from .hidden_fields import HiddenFields
from .python import Expression, Symbol, literal


class _Typed(NamedTuple):
    """A schema's Python type, and where its classes stand in the schema."""

    union: Union
    classes: Entry = None


class Types:
    """Names and defines every Python type of one spec."""

    def __init__(self, spec: Spec) -> None:
        declared, actions = spec.declared, spec.contract.actions
        self.definitions: dict[str, Definition] = {}
        self.plain: dict[str, Schema] = {}
        """The schema of each name whose values stay plain JSON."""
        self._schemas = declared.types
        self._alias_classes: dict[str, Entry] = {}
        self._place_classes: dict[str, Entry] = {}
        self._hidden = HiddenFields(declared.types, declared.roots)

        # Names go out in order of how much a user relies on them: the spec's own come first.
        self._taken: set[str] = set()
        written_first = sorted(declared.types, key=lambda name: ("." in name, name))
        self._named = {name: self._claim(names.class_name(name)) for name in written_first}
        self.settings_name = self._claim("Settings") if declared.settings else None
        self._input_names = self._claim_for_actions(declared.inputs, "Input")
        self._success_names = self._claim_for_actions(declared.successes, "Success")

        outside_files = forms.outside_files(declared.types, declared.roots)
        for name in filter(outside_files.__contains__, written_first):
            self._define(self._named[name], declared.types[name])
        self.inputs: dict[str, Union] = {}
        for action, schema in declared.inputs.items():
            typed = self._define_unless_named(self._input_names[action], schema)
            self.inputs[action], self._place_classes[action_key("input", action)] = typed
        self.successes: dict[str, Union] = dict.fromkeys(actions, (NONE,))
        for action, schema in declared.successes.items():
            typed = self._success(self._success_names[action], schema, actions[action].binding)
            self.successes[action], self._place_classes[action_key("success", action)] = typed
        self.errors = {
            name: self._fields(names.class_name(name), schema, "errors.")
            for name, schema in declared.errors.items()
        }
        self.settings: Union | None = None
        """The model of the server's settings, if it has any."""
        if self.settings_name and declared.settings:
            self.settings = self._define(self.settings_name, declared.settings).union

        models = {name for name, found in self.definitions.items() if isinstance(found, Class)}
        self.class_table = class_table(self._alias_classes, self._place_classes, models)
        if self.plain:
            # datamodel-code-generator is slow to import, and most specs have no use for it.
            from .typed_dicts import typed_dicts

            self.definitions |= typed_dicts(
                self.plain, declared.types, self._named, self._claim, outside_files
            )

    def signature(self, action: str) -> tuple[Expression, Expression]:
        """An action's input and success."""
        return joined(self.inputs[action]), joined(self.successes[action])

    def class_of(self, union: Union) -> Class | None:
        """The one model that a type stands for, through any aliases."""
        while name := only_name(union):
            if not isinstance(found := self.definitions[name], Alias):
                return found if isinstance(found, Class) else None
            union = found.type
        return None

    def needs_validation(self, union: Union, default: Any) -> bool:
        """Whether a default may stand for a date, a UUID or a decimal here, or be plain JSON."""
        waiting, seen = [union], set()
        for members in waiting:
            fresh = [name for name in local_names(members) if name not in seen]
            is_converted = isinstance(default, str) and any(m in FORMATS.values() for m in members)
            if is_converted or any(name in self.plain for name in fresh):
                return True
            seen.update(fresh)
            waiting += [a.type for n in fresh if isinstance(a := self.definitions[n], Alias)]
        return False

    def _claim(self, name: str) -> str:
        name = names.unused(name, self._taken)
        self._taken.add(name)
        return name

    def _claim_inline(self, hint: str, suffix: str) -> str:
        return self._claim(hint + suffix if hint in self._taken else hint)

    def _claim_for_actions(self, actions: Iterable[str], suffix: str) -> dict[str, str]:
        return {name: self._claim(names.action_class_prefix(name) + suffix) for name in actions}

    def _define_unless_named(self, name: str, schema: Schema) -> _Typed:
        return self._type(schema, name) if type_name(schema) else self._define(name, schema)

    def _success(self, name: str, schema: Schema, binding: str) -> _Typed:
        if forms.is_model(schema):
            return self._define(name, schema)
        union, classes = typed = self._type(schema, name)
        if binding == "handler" or only_name(union) or not local_names(union):
            return typed
        # `server.py` must be able to name it without importing `models.py`.
        self.definitions[name], self._alias_classes[name] = Alias(None, union), classes
        return _Typed(named(name), name)

    def _define(self, name: str, schema: Schema) -> _Typed:
        description = schema.get("description")
        if forms.is_model(schema) and schema["type"] == "object":
            self.definitions[name] = self._model(name, schema)
        elif (values := forms.literals(schema)) and None not in values:
            spelled = tuple(map(literal, values))
            self.definitions[name] = Alias(description, (literal_of(values),), spelled)
        elif forms.is_plain(schema):
            self.plain[name], self._alias_classes[name] = schema, {}
        else:
            union, self._alias_classes[name] = self._type(schema, name)
            self.definitions[name] = Alias(description, union)
        return _Typed(named(name), name)

    def _model(self, name: str, schema: Schema) -> Class:
        fields, description = self._fields(name, schema), schema.get("description")
        if is_closed(schema):
            return Class(description, fields, open=False)
        extra = [
            Field(wire, self._plain_type(field, names.inline_class(name, wire)), required)
            for wire, (field, required) in forms.other_fields(schema, self._schemas).items()
        ]
        return Class(description, fields, True, extra, self._hidden.hides_extra(schema))

    def _fields(self, owner: str, schema: Schema, module: str = "") -> list[Field]:
        required, fields = set(schema.get("required", ())), []
        hidden = self._hidden.of(schema)
        for wire, field in schema["properties"].items():
            union, classes = self._type(field, owner, wire)
            if classes is not None:
                self._place_classes[f"{module}{owner}.{wire}"] = classes
            description = field.get("description") if isinstance(field, dict) else None
            default = forms.default_of(field, self._schemas)
            is_secret = wire in hidden
            fields.append(Field(wire, union, wire in required, description, default, is_secret))
        return fields

    def _type(self, schema: Subschema, hint: str, part: str | None = None) -> _Typed:
        """`hint` and `part` give the name of a class or an enum that has none."""
        if not isinstance(schema, dict):
            return _Typed((ANY,), {})
        if (name := type_name(schema)) and FROM_FILE not in schema:
            return _Typed(named(self._named[name]), self._named[name])
        if _is_one_scalar(schema):
            return _Typed((_scalar(schema["type"], schema),))
        hint = hint if part is None else names.inline_class(hint, part)
        if schema.get(MEDIA) in MEDIA_CLASSES:
            return _Typed(((Symbol("actionspec", MEDIA_CLASSES[schema[MEDIA]].__name__),),), {})
        if values := forms.literals(schema):
            return _Typed(self._enum(values, hint))
        if forms.is_plain(schema):
            return self._define(self._claim_inline(hint, "Json"), schema)
        if forms.is_untyped(schema):
            return _Typed(self._plain_type(schema, hint), {})
        if members := union_members(schema):
            return self._union(members, hint)
        return self._of_kinds(schema, hint)

    def _plain_type(self, schema: Subschema, hint: str) -> Union:
        """The type of a value that stays JSON, whatever it could have been."""
        if not isinstance(schema, dict):
            return (ANY,)
        if values := forms.literals(schema):
            return self._enum(values, hint)
        if forms.is_scalar(schema):
            return tuple(SCALARS[kind] for kind in forms.kinds(schema))
        if forms.is_untyped(schema) and not forms.is_plain(schema):
            return (ANY,)
        name = self._claim_inline(hint, "Json")
        self.plain[name] = schema
        return named(name)

    def _enum(self, values: list[Any], hint: str) -> Union:
        present = [value for value in values if value is not None]
        null = (NONE,) if len(present) < len(values) else ()
        if len(present) > 1:
            return self._define(self._claim_inline(hint, "Enum"), {"enum": present}).union + null
        return ((literal_of(present),) if present else ()) + null

    def _union(self, members: list[Subschema], hint: str) -> _Typed:
        several = sum(member != {"type": "null"} for member in members) > 1
        typed = [
            self._type(member, hint, (_label(member) or f"Option{number}") if several else None)
            for number, member in enumerate(members, 1)
        ]
        union = merged([member for each in typed for member in each.union])
        return _Typed(union, [each.classes for each in typed])

    def _of_kinds(self, schema: Schema, hint: str) -> _Typed:
        union: list[Expression] = []
        classes: dict[str, Entry] = {}
        for kind in forms.kinds(schema):
            if kind == "array":
                items = True if "prefixItems" in schema else schema.get("items", True)
                item, classes["items"] = self._type(items, hint, "Item")
                union.append(list_of(item))
            elif kind == "object" and forms.is_model(schema):
                name = classes["object"] = self._claim_inline(hint, "Object")
                self.definitions[name] = self._model(name, schema)
                union += named(name)
            elif kind == "object":
                irregular = "patternProperties" in schema
                rest = True if irregular else schema.get("additionalProperties", True)
                value, classes["values"] = self._type(rest, hint, "Value")
                union.append(dict_of(value))
            else:
                union.append(_scalar(kind, schema))
        only_model = classes.keys() == {"object"}
        return _Typed(tuple(union), classes["object"] if only_model else classes or None)


def _is_one_scalar(schema: Schema) -> bool:
    kind = schema.get("type")
    listed = "enum" in schema or "const" in schema or "anyOf" in schema or "oneOf" in schema
    return isinstance(kind, str) and kind in SCALARS and not listed and FROM_FILE not in schema


def _scalar(kind: str, schema: Schema) -> Expression:
    if is_decimal(schema):
        return FORMATS[DECIMAL]
    format = schema.get("format", "") if kind == "string" else ""
    # These have several spellings, and a pattern may refuse the one that Python writes back.
    if format in ("date-time", "uuid") and "pattern" in schema:
        return SCALARS[kind]
    return FORMATS.get(format, SCALARS[kind])


def _label(member: Subschema) -> str:
    """What tells a union's member from the others: its tag, or its title."""
    if not isinstance(member, dict):
        return ""
    for field in member.get("properties", {}).values():
        if isinstance(field, dict) and len(tags := forms.literals(field)) == 1:
            return names.capitalised(str(tags[0]))
    return names.capitalised(member.get("title", ""))
