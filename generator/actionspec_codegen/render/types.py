"""The Python types of a spec: a class for each object, an alias for each other name.

A type admits every value that its schema does. Constraints stay with the validator.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from actionspec.contract import MEDIA
from actionspec.models import MEDIA_CLASSES
from actionspec.schema.part import json_type
from actionspec.schema.walk import Schema, Subschema, is_closed, union_members
from actionspec.typed.decode import is_model, literals

from .. import names
from ..spec import Spec
from ..spec.publish import type_name
from .python import Expression, Symbol, literal
from .twins import order_matters

MODELS = ".models"
ANY: Expression = (Symbol("typing", "Any"),)
NONE: Expression = ("None",)
MISSING = Symbol("actionspec", "MISSING")
LITERAL = Symbol("typing", "Literal")
ANNOTATED = Symbol("typing", "Annotated")

Union: TypeAlias = tuple[Expression, ...]

_SCALARS: dict[str, Expression] = {
    "string": (Symbol("builtins", "str"),),
    "integer": (Symbol("builtins", "int"),),
    "number": (Symbol("actionspec", "Number"),),
    "boolean": (Symbol("builtins", "bool"),),
    "null": NONE,
}
_FORMATS: dict[str, Expression] = {
    "date": (Symbol("datetime"), ".date"),
    "date-time": (Symbol("datetime"), ".datetime"),
    "uuid": (Symbol("uuid", "UUID"),),
}
_NO_DEFAULT = object()


@dataclass(frozen=True)
class Field:
    wire: str
    type: Union
    required: bool
    description: str | None
    default: Any = _NO_DEFAULT

    @property
    def has_default(self) -> bool:
        return self.default is not _NO_DEFAULT


@dataclass(frozen=True)
class Class:
    description: str | None
    fields: list[Field]
    open: bool


@dataclass(frozen=True)
class Alias:
    description: str | None
    type: Union
    literals: tuple[str, ...] = ()
    """Its values, when it is an enum and nothing else."""


def joined(union: Union) -> Expression:
    members = sorted(dict.fromkeys(union), key=lambda member: member == NONE)
    return tuple(token for member in members for token in (" | ", *member))[1:]


def local_names(union: Union) -> list[str]:
    tokens = (token for member in union for token in member)
    return [t.name for t in tokens if isinstance(t, Symbol) and t.module == MODELS]


class Types:
    def __init__(self, spec: Spec) -> None:
        declared = self._declared = spec.declared
        self.classes: dict[str, Class] = {}
        self.aliases: dict[str, Alias] = {}
        # Names go out in order of how much a user relies on them: the spec's own come first.
        self._taken: set[str] = set()
        written_first = sorted(declared.types, key=lambda name: ("." in name, name))
        self._named = {name: self._claim(names.class_name(name)) for name in written_first}
        settings = self._claim("Settings") if declared.settings else None
        inputs = self._claim_for_actions(declared.inputs, "Input")
        successes = self._claim_for_actions(declared.successes, "Success")

        for name in written_first:
            self._define(self._named[name], declared.types[name])
        self.inputs = {a: self._shape(inputs[a], s, alias=True) for a, s in declared.inputs.items()}
        self.successes = {
            action: self._shape(successes[action], declared.successes[action], alias=False)
            if action in successes
            else (NONE,)
            for action in declared.inputs
        }
        self.settings: Union | None = None
        """The model of the server's settings, if it has any."""
        if settings and declared.settings:
            self.settings = self._define(settings, declared.settings)
        self.errors = {
            name: self._fields(names.class_name(name), schema)
            for name, schema in declared.errors.items()
        }

    def class_of(self, union: Union) -> Class | None:
        """The one class that a type stands for, through any aliases."""
        while len(union) == 1 and len(union[0]) == 1 and (found := local_names(union)):
            if found[0] in self.classes:
                return self.classes[found[0]]
            union = self.aliases[found[0]].type
        return None

    def converts_text(self, union: Union) -> bool:
        """Whether JSON text may stand for a date, time or UUID here."""
        waiting, seen = [union], set()
        for members in waiting:
            if any(member in _FORMATS.values() for member in members):
                return True
            fresh = [n for n in local_names(members) if n in self.aliases and n not in seen]
            seen.update(fresh)
            waiting += [self.aliases[name].type for name in fresh]
        return False

    def _claim(self, name: str) -> str:
        name = names.unused(name, self._taken)
        self._taken.add(name)
        return name

    def _claim_for_actions(self, actions: Iterable[str], suffix: str) -> dict[str, str]:
        stems = {action: names.class_name(names.function_name(action)) for action in actions}
        return {action: self._claim(stem.rstrip("_") + suffix) for action, stem in stems.items()}

    def _shape(self, name: str, schema: Schema, *, alias: bool) -> Union:
        if is_model(schema) or (alias and not type_name(schema)):
            return self._define(name, schema)
        return self._union(schema, name)

    def _define(self, name: str, schema: Schema) -> Union:
        description = schema.get("description")
        if is_model(schema) and schema["type"] == "object":
            fields = self._fields(name, schema)
            self.classes[name] = Class(description, fields, open=not is_closed(schema))
        elif (values := _literals(schema)) and None not in values:
            self.aliases[name] = Alias(
                description, (_literal(values),), tuple(map(literal, values))
            )
        else:
            self.aliases[name] = Alias(description, self._union(schema, name))
        return ((Symbol(MODELS, name),),)

    def _fields(self, owner: str, schema: Schema) -> list[Field]:
        required = set(schema.get("required", ()))
        return [
            Field(
                wire,
                self._union(field, names.inline_class(owner, wire)),
                wire in required,
                field.get("description") if isinstance(field, dict) else None,
                self._default(field),
            )
            for wire, field in schema["properties"].items()
        ]

    def _default(self, schema: Subschema) -> Any:
        while isinstance(schema, dict) and "default" not in schema and (name := type_name(schema)):
            schema = self._declared.types[name]
        return schema.get("default", _NO_DEFAULT) if isinstance(schema, dict) else _NO_DEFAULT

    def _union(self, schema: Subschema, hint: str) -> Union:
        """`hint` is what to call a class or an enum that has no name."""
        if not isinstance(schema, dict):
            return (ANY,)
        if name := type_name(schema):
            return ((Symbol(MODELS, self._named[name]),),)
        if schema.get(MEDIA) in MEDIA_CLASSES:
            return ((Symbol("actionspec", str(schema[MEDIA]).title()),),)
        if values := _literals(schema):
            return self._enum(values, hint)
        if members := union_members(schema):
            return self._members(members, hint)
        kinds = schema.get("type") or [json_type(value) for value in schema.get("enum", ())]
        kinds = [kinds] if isinstance(kinds, str) else kinds
        return tuple(self._of_kind(kind, schema, hint) for kind in dict.fromkeys(kinds)) or (ANY,)

    def _enum(self, values: list[Any], hint: str) -> Union:
        present = [value for value in values if value is not None]
        null = (NONE,) if len(present) < len(values) else ()
        if len(present) > 1:
            name = self._claim(f"{hint}Enum" if hint in self._taken else hint)
            return self._define(name, {"enum": present}) + null
        return ((_literal(present),) if present else ()) + null

    def _members(self, members: list[Subschema], hint: str) -> Union:
        several = sum(member != {"type": "null"} for member in members) > 1
        union: list[Expression] = []
        for number, member in enumerate(members, 1):
            own = names.inline_class(hint, _label(member) or f"Option{number}") if several else hint
            union += self._union(member, own)
        if ANY in union:
            return (ANY,)
        constants = list(dict.fromkeys(member for member in union if member[0] == LITERAL))
        if len(constants) > 1:
            together = (LITERAL, "[" + ", ".join(str(c[1])[1:-1] for c in constants) + "]")
            union = [together if member in constants else member for member in union]
        union = list(dict.fromkeys(union))
        if several and order_matters(members, self._declared.types):
            union = [
                (ANNOTATED, "[", *member, f', "option {n}"]') if local_names((member,)) else member
                for n, member in enumerate(union, 1)
            ]
        return tuple(union)

    def _of_kind(self, kind: str, schema: Schema, hint: str) -> Expression:
        if kind == "array":
            items = True if "prefixItems" in schema else schema.get("items", True)
            item = joined(self._union(items, names.inline_class(hint, "Item")))
            return (Symbol("builtins", "list"), "[", *item, "]")
        if kind == "object" and is_model(schema):
            name = self._claim(f"{hint}Object" if hint in self._taken else hint)
            return self._define(name, schema | {"type": "object"})[0]
        if kind == "object":
            rest = (
                True if "patternProperties" in schema else schema.get("additionalProperties", True)
            )
            value = joined(self._union(rest, names.inline_class(hint, "Value")))
            return (Symbol("builtins", "dict"), "[", *_SCALARS["string"], ", ", *value, "]")
        format = schema.get("format", "") if kind == "string" else ""
        # These have several spellings, and a pattern may refuse the one that Python writes back.
        if format in ("date-time", "uuid") and "pattern" in schema:
            return _SCALARS[kind]
        return _FORMATS.get(format, _SCALARS[kind])


def _literals(schema: Schema) -> list[Any]:
    return list({literal(value): value for value in literals(schema)}.values())


def _literal(values: list[Any]) -> Expression:
    return (LITERAL, literal(values))


def _label(member: Subschema) -> str:
    """What tells a union's member from the others: its tag, or its title."""
    if not isinstance(member, dict):
        return ""
    for field in member.get("properties", {}).values():
        if isinstance(field, dict) and len(tags := _literals(field)) == 1:
            return names.capitalised(str(tags[0]))
    return names.capitalised(member.get("title", ""))
