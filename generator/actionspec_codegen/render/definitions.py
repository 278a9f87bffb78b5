"""The lines of each class and alias in `models.py`, and of an error's fields."""

import keyword
from collections.abc import Collection

from actionspec.models.classes import TABLE

from .. import names
from .expressions import (
    ANNOTATED,
    ANY,
    LITERAL,
    MISSING,
    MISSING_TYPE,
    MODELS,
    NO_VALUE,
    NONE,
    SCALARS,
    Alias,
    Class,
    Field,
    Module,
    TypedDictClass,
    Union,
    View,
    joined,
    local_names,
)
from .python import Expression, Symbol, bracketed, docstring, literal, statement
from .types import Types

_FIELD = Symbol("pydantic", "Field")
_PLAIN = Symbol("actionspec", "Plain")
_NOT_REQUIRED = Symbol("typing", "NotRequired")
_TYPED_DICT = Symbol("typing", "TypedDict")


class DefinitionWriter:
    """Writes definitions in the order of `models.py`, quoting what is not defined by then."""

    def __init__(self, types: Types, recursive: Collection[str]) -> None:
        """`recursive` are the aliases that name themselves."""
        self.module = Module("bare", [*types.definitions, TABLE])
        self.has_quotes = bool(recursive)
        self._types, self._recursive = types, recursive
        self._written: set[str] = set()
        self._unchecked = {name for name in types.plain if not _is_scalar(types.definitions[name])}

    def view(self, name: str) -> View:
        definition = self._types.definitions[name]
        if isinstance(definition, Class):
            view = self._model(name, definition)
        elif isinstance(definition, TypedDictClass):
            view = self._typed_dict(name, definition)
        else:
            view = _assignment(self._alias(name, definition), definition.description)
        self._written.add(name)
        return view

    def _model(self, name: str, model: Class) -> View:
        used = {local for field in model.fields for local in local_names(field.type)}
        attributes = names.model_fields([field.wire for field in model.fields], used)
        fields = [self._model_field(field, attributes) for field in model.fields]
        base = Symbol("actionspec", "OpenModel" if model.open else "Model")
        view = self._class(name, base, model.description, fields)
        view["secret_extra"] = model.secret_extra
        return view | self._extra_fields(model, attributes, used) if model.extra_fields else view

    def _model_field(self, field: Field, attributes: dict[str, str]) -> View:
        default, quoted = self._default(field), self._needs_quotes(field.type)
        field = field._replace(type=self._with_plain(field.type)) if self._unchecked else field
        return field_view(self.module, field, attributes, default, quoted=quoted)

    def _extra_fields(self, model: Class, own: dict[str, str], used: set[str]) -> View:
        used = used | {local for field in model.extra_fields for local in local_names(field.type)}
        wanted = names.model_fields([field.wire for field in model.extra_fields], used)
        # pydantic finds an undeclared key by its own name only.
        taken = {*own.values(), *("str", "int", "bool", "list", "dict", "Missing", "Any")}
        fields = [f for f in model.extra_fields if wanted[f.wire] == f.wire and f.wire not in taken]
        if not fields:
            return {}
        attributes = own | {field.wire: field.wire for field in fields}
        keys = [literal(field.wire) for field in fields]
        listed = f"    __described_extra__ = ({', '.join(keys)}{',' if len(keys) == 1 else ''})"
        return {
            "described": statement(listed),
            "checking": self.module.name(Symbol("typing", "TYPE_CHECKING"), attributes.values()),
            "extra_fields": [
                field_view(self.module, f, attributes, quoted=self._needs_quotes(f.type), indent=8)
                for f in fields
            ],
        }

    def _typed_dict(self, name: str, typed: TypedDictClass) -> View:
        keys = [field.wire for field in typed.fields]
        types = [self._key_type(field, keys) for field in typed.fields]
        if all(key.isascii() and _is_name(key) and not key.startswith("__") for key in keys):
            fields = [
                {"line": statement(f"    {key}: {own}"), "doc": docstring(field.description, 4)}
                for key, own, field in zip(keys, types, typed.fields, strict=True)
            ]
            return self._class(name, _TYPED_DICT, typed.description, fields)
        entries = [f"{literal(key)}: {own}" for key, own in zip(keys, types, strict=True)]
        body = bracketed("{", entries, "},", 4, split=True)
        head = f"{name} = {self.module.name(_TYPED_DICT)}("
        # A class would mangle or normalise some names that ruff takes for ordinary ones.
        waived = "  # noqa: UP013, RUF100" if all(map(_is_name, keys)) else ""
        text = statement(f"{head}{waived}\n    {literal(name)},\n{body}\n)")
        return _assignment(text, typed.description)

    def _key_type(self, field: Field, keys: Collection[str]) -> str:
        spelled = self.module.spell(joined(field.type), keys)
        spelled = literal(spelled) if self._needs_quotes(field.type) else spelled
        return spelled if field.required else f"{self.module.name(_NOT_REQUIRED, keys)}[{spelled}]"

    def _class(self, name: str, base: Symbol, description: str | None, fields: list[View]) -> View:
        return {
            "is_class": True,
            "head": statement(f"class {name}({self.module.name(base)}):"),
            "doc": docstring(description, 4),
            "fields": fields,
            "secret_extra": False,
            "extra_fields": (),
        }

    def _alias(self, name: str, alias: Alias) -> str:
        module = self.module
        if len(alias.literals) > 1:
            return statement(bracketed(f"{name} = {module.name(LITERAL)}[", alias.literals, "]"))
        if alias.type == (NONE,):
            # `None | None` raises, and a union may name two such aliases.
            return statement(f"{name} = {module.name(LITERAL)}[None]") + "  # noqa: PYI061, RUF100"
        union = alias.type if name in self._types.plain else self._with_plain(alias.type)
        value = module.spell(joined(union))
        if name not in self._recursive:
            return statement(f"{name} = {value}")
        lazy = module.name(Symbol("typing_extensions", "TypeAliasType"))
        return statement(bracketed(f"{name} = {lazy}(", [literal(name), literal(value)], ")"))

    def _default(self, field: Field) -> Expression | None:
        if field.required or (value := field.default) is NO_VALUE:
            return None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, list | dict) or self._types.needs_validation(field.type, value):
            return (_FIELD, f"(default={literal(value)}, validate_default=True)")
        return (literal(value),)

    def _with_plain(self, union: Union) -> Union:
        """Marks the types of plain JSON, which pydantic would otherwise check and strip."""

        def marked(token: str | Symbol) -> Expression:
            is_local = isinstance(token, Symbol) and token.module == MODELS
            return (
                (_PLAIN, "[", token, "]") if is_local and token[1] in self._unchecked else (token,)
            )

        return tuple(tuple(t for token in member for t in marked(token)) for member in union)

    def _needs_quotes(self, union: Union) -> bool:
        needed = not self._written.issuperset(local_names(union))
        self.has_quotes |= needed
        return needed


def field_view(
    module: Module,
    field: Field,
    attributes: dict[str, str],
    default: Expression | None = None,
    *,
    quoted: bool = False,
    indent: int = 4,
) -> View:
    """A field's line and docstring. `attributes` has the name of each field of its class."""
    union, default = (field.type, default) if default else with_missing(field)
    annotation, attribute = joined(union), attributes[field.wire]
    options = [f"alias={literal(field.wire)}"] if attribute != field.wire else []
    options += ["repr=False"] if field.secret else []
    if options:
        annotation = (ANNOTATED, "[", *annotation, ", ", _FIELD, f"({', '.join(options)})]")
    spelled = module.spell(annotation, attributes.values())
    line = f"{' ' * indent}{attribute}: {literal(spelled) if quoted else spelled}"
    if default:
        line += f" = {module.spell(default, attributes.values())}"
    return {"line": statement(line), "doc": docstring(field.description, indent)}


def with_missing(field: Field) -> tuple[Union, Expression | None]:
    """A field's type and default, where one that is left out is `MISSING`."""
    if field.required:
        return field.type, None
    return field.type if field.type == (ANY,) else (*field.type, (MISSING_TYPE,)), (MISSING,)


def _assignment(text: str, description: str | None) -> View:
    return {"is_class": False, "head": text, "doc": docstring(description, 0)}


def _is_name(key: str) -> bool:
    return key.isidentifier() and not keyword.iskeyword(key)


def _is_scalar(definition: object) -> bool:
    return isinstance(definition, Alias) and all(
        member in SCALARS.values() or member[0] == LITERAL for member in definition.type
    )
