"""Python types and definitions as the renderer holds them, and how a module spells them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from actionspec.schema.decimals import DECIMAL

from .python import Expression, Imports, Symbol, literal

MODELS = ".models"
ANY: Expression = (Symbol("typing", "Any"),)
NONE: Expression = ("None",)
MISSING = Symbol("actionspec", "MISSING")
MISSING_TYPE = Symbol("actionspec", "Missing")
LITERAL = Symbol("typing", "Literal")
ANNOTATED = Symbol("typing", "Annotated")
NO_VALUE = object()

View = dict[str, Any]
"""The names that a template is given."""

ModelAccess = Literal["bare", "imported", "qualified", "lazy"]

Union: TypeAlias = tuple[Expression, ...]
"""A type, as the members of its union. Most types have one."""

SCALARS: dict[str, Expression] = {
    "string": (Symbol("builtins", "str"),),
    "integer": (Symbol("builtins", "int"),),
    "number": (Symbol("actionspec", "Number"),),
    "boolean": (Symbol("builtins", "bool"),),
    "null": NONE,
}
FORMATS: dict[str, Expression] = {
    "date": (Symbol("datetime"), ".date"),
    "date-time": (Symbol("datetime"), ".datetime"),
    "uuid": (Symbol("uuid", "UUID"),),
    DECIMAL: (Symbol("decimal", "Decimal"),),
}


class Field(NamedTuple):
    """A field of a model or an error, or a key of a TypedDict. `wire` is its name in JSON."""

    wire: str
    type: Union
    required: bool
    description: str | None = None
    default: Any = NO_VALUE
    secret: bool = False


@dataclass(frozen=True)
class Class:
    """A pydantic model that `models.py` is to define."""

    description: str | None
    fields: list[Field]
    open: bool
    extra_fields: list[Field] = field(default_factory=list)
    """The keys of `model_extra` that an `allOf` or a union beside its fields describes."""
    secret_extra: bool = False


@dataclass(frozen=True)
class TypedDictClass:
    """A TypedDict that `models.py` is to define, for an object that stays plain JSON."""

    description: str | None
    fields: list[Field]


@dataclass(frozen=True)
class Alias:
    """A name for a type that is not a class."""

    description: str | None
    type: Union
    literals: tuple[str, ...] = ()
    """Its values, when it is an enum and nothing else."""


Definition: TypeAlias = Class | TypedDictClass | Alias


def named(name: str) -> Union:
    """A type that `models.py` defines."""
    return ((Symbol(MODELS, name),),)


def list_of(item: Union) -> Expression:
    return (Symbol("builtins", "list"), "[", *joined(item), "]")


def dict_of(value: Union) -> Expression:
    return (Symbol("builtins", "dict"), "[", *SCALARS["string"], ", ", *joined(value), "]")


def literal_of(values: list[Any]) -> Expression:
    return (LITERAL, literal(values))


def merged(members: list[Expression]) -> Union:
    """A union with no member twice, and with its literals in one `Literal`."""
    if ANY in members:
        return (ANY,)
    constants = list(dict.fromkeys(member for member in members if member[0] == LITERAL))
    if len(constants) > 1:
        together = (LITERAL, "[" + ", ".join(str(c[1])[1:-1] for c in constants) + "]")
        members = [together if member in constants else member for member in members]
    return tuple(dict.fromkeys(members))


def joined(union: Union) -> Expression:
    """The members with `|` between them, and `None` last."""
    if len(union) == 1:
        return union[0]
    members = sorted(dict.fromkeys(union), key=lambda member: member == NONE)
    return tuple(token for member in members for token in (" | ", *member))[1:]


def local_names(union: Union) -> list[str]:
    """The names from `models.py` that a type mentions."""
    return [t.name for m in union for t in m if isinstance(t, Symbol) and t.module == MODELS]


def only_name(union: Union) -> str | None:
    """The name from `models.py` that a type is, if it is no more than that."""
    own = local_names(union)
    return own[0] if own and union == named(own[0]) else None


def mentions(definition: Definition) -> list[str]:
    """The names from `models.py` that a definition mentions."""
    if isinstance(definition, Alias):
        return local_names(definition.type)
    extra = definition.extra_fields if isinstance(definition, Class) else []
    return [name for each in (*definition.fields, *extra) for name in local_names(each.type)]


class Module(Imports):
    """A module's imports, and how it reaches the types of `models.py`.

    They are "bare" in `models.py` itself, "imported" one by one in a stub, and elsewhere
    "qualified" as `models.Issue`. "lazy" is the same, where the template binds `models`.
    """

    def __init__(
        self, reach: ModelAccess, defined: Collection[str] = (), *, future: bool = False
    ) -> None:
        super().__init__(defined, future=future)
        self._reach = reach

    def spell(self, expression: Expression, shadowed: Collection[str] = ()) -> str:
        return "".join([t if isinstance(t, str) else self._spell(t, shadowed) for t in expression])

    def _spell(self, symbol: Symbol, shadowed: Collection[str]) -> str:
        if symbol.module != MODELS:
            return self.name(symbol, shadowed)
        if self._reach == "bare":
            return symbol.name
        if self._reach == "imported":
            return self.name(Symbol("..models", symbol.name))
        models = "models" if self._reach == "lazy" else self.name(Symbol(".", "models"), shadowed)
        return f"{models}.{symbol.name}" if symbol.name else models
