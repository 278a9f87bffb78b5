"""The finished names and lines that each Python template is given."""

from collections.abc import Iterator

from .. import names
from ..graph import cyclic, dependencies_first
from ..spec import Spec
from .module import Module, View
from .python import Expression, Symbol, bracketed, docstring, literal, statement
from .types import (
    ANNOTATED,
    ANY,
    LITERAL,
    MISSING,
    NONE,
    Field,
    Types,
    Union,
    joined,
    local_names,
)

_FIELD = Symbol("pydantic", "Field")
_PATH = Symbol("pathlib", "Path")


def models(types: Types) -> View:
    defined = types.classes.keys() | types.aliases.keys()
    module = Module("bare", defined, future=bool(types.classes))
    classes = []
    for name, model in types.classes.items():
        used = {local for field in model.fields for local in local_names(field.type)}
        attributes = names.model_fields([field.wire for field in model.fields], used)
        base = module.name(Symbol("actionspec", "OpenModel" if model.open else "Model"))
        classes.append(
            {
                "head": statement(f"class {name}({base}):"),
                "doc": docstring(model.description, 4),
                "fields": [_field(module, f, attributes, _default(f, types)) for f in model.fields],
            }
        )
    # Classes look their annotations up late, but an alias needs what it names at once.
    mentions = {name: local_names(alias.type) for name, alias in types.aliases.items()}
    edges = {name: [n for n in named if n in mentions] for name, named in mentions.items()}
    recursive = cyclic(edges)
    early: dict[str, View] = {}
    late: list[View] = []
    for name in dependencies_first({n: [] if n in recursive else e for n, e in edges.items()}):
        view = _alias(module, name, types, recursive=name in recursive)
        if all(named in early for named in mentions[name]):
            early[name] = view
        else:
            late.append(view)
    return {
        "for_py311": bool(recursive),
        "early": list(early.values()),
        "classes": classes,
        "late": late,
        "imports": module.block(),
    }


def _alias(module: Module, name: str, types: Types, *, recursive: bool) -> View:
    alias = types.aliases[name]
    value, waived = module.spell(joined(alias.type)), ""
    if recursive:
        lazy = module.name(Symbol("typing_extensions", "TypeAliasType"))
        line = bracketed(f"{name} = {lazy}(", [literal(name), literal(value)], ")")
    elif len(alias.literals) > 1:
        line = bracketed(f"{name} = {module.name(LITERAL)}[", alias.literals, "]")
    elif alias.type == (NONE,):
        # `None | None` raises, and a union may name two such aliases.
        line, waived = f"{name} = {module.name(LITERAL)}[None]", "  # noqa: PYI061, RUF100"
    else:
        line = f"{name} = {value}"
    return {"line": statement(line) + waived, "doc": docstring(alias.description, 0)}


def _default(field: Field, types: Types) -> Expression | None:
    if field.required or not field.has_default:
        return None
    value = field.default
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, list | dict) or (
        isinstance(value, str) and types.converts_text(field.type)
    ):
        return (_FIELD, f"(default={literal(value)}, validate_default=True)")
    return (literal(value),)


def _annotated(field: Field, default: Expression | None) -> tuple[Union, Expression | None]:
    if field.required or default:
        return field.type, default
    return field.type if field.type == (ANY,) else (*field.type, (MISSING,)), (MISSING,)


def _field(
    module: Module, field: Field, attributes: dict[str, str], default: Expression | None
) -> View:
    union, default = _annotated(field, default)
    line = joined(union)
    if attributes[field.wire] != field.wire:
        alias = (_FIELD, f"(alias={literal(field.wire)})")
        line = (ANNOTATED, "[", *line, ", ", *alias, "]")
    if default:
        line = (*line, " = ", *default)
    spelled = module.spell(line, attributes.values())
    return {
        "line": statement(f"    {attributes[field.wire]}: {spelled}"),
        "doc": docstring(field.description, 4),
    }


def errors(spec: Spec, types: Types) -> View:
    classes = {name: names.class_name(name) for name in spec.contract.errors}
    module = Module("qualified", classes.values(), future=any(types.errors.values()))
    views = []
    for name, error in spec.contract.errors.items():
        attributes = names.error_fields([field.wire for field in types.errors[name]])
        base = module.name(Symbol("actionspec", "ActionError"))
        views.append(
            {
                "dataclass": module.name(Symbol("dataclasses", "dataclass")),
                "head": statement(f"class {classes[name]}({base}):"),
                "doc": docstring(error.description or error.message, 4),
                "tag": statement(f"    _tag = {literal(name)}"),
                "fields": [_field(module, f, attributes, None) for f in types.errors[name]],
            }
        )
    return {"errors": views, "imports": module.block()}


def client(spec: Spec, types: Types) -> View:
    module = Module("qualified", ["Client"])
    methods = {name: names.function_name(name) for name in spec.contract.actions}
    in_class = set(methods.values())
    return {
        "base": module.name(Symbol("actionspec.client", "BaseClient")),
        "path": module.name(_PATH),
        "errors": module.name(Symbol(".", "errors"), in_class),
        "methods": list(_methods(module, spec, types, methods, in_class)),
        "imports": module.block(),
    }


def _methods(
    module: Module, spec: Spec, types: Types, methods: dict[str, str], in_class: set[str]
) -> Iterator[View]:
    for name, action in spec.contract.actions.items():
        if model := types.class_of(types.inputs[name]):
            attributes = names.model_fields([field.wire for field in model.fields], ())
            parameters, entries = ["*"] if model.fields else [], []
            for field in model.fields:
                union, default = _annotated(field, None)
                typed = (*joined(union), " = ", *default) if default else joined(union)
                parameters.append(f"{attributes[field.wire]}: {module.spell(typed, in_class)}")
                entries.append(f"{literal(field.wire)}: {attributes[field.wire]}")
            in_body = set(attributes.values())
            if model.open:
                rest = names.unused("extra", in_body)
                parameters.append(f"**{rest}: {module.spell(ANY, in_class)}")
                entries = [f"**{rest}", *entries] if entries else []
            arguments = bracketed("{", entries, "},", 12).strip().removesuffix(",")
            arguments = rest if model.open and not entries else arguments
        else:
            parameters = [f"input: {module.spell(joined(types.inputs[name]), in_class)}"]
            arguments, in_body = "input", set()
        success = joined(types.successes[name])
        returns = f") -> {module.spell(success, in_class)}:"
        call = [literal(name), arguments, module.spell(success, in_body)]
        yield {
            "head": statement(
                bracketed(f"async def {methods[name]}(", ["self", *parameters], returns, 4)
            ),
            "doc": docstring(action.description, 8),
            "call": statement(
                bracketed("return await self._call(", call, ")", 8, split="\n" in arguments)
            ),
        }
