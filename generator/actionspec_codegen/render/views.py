"""The finished names and lines that the templates of models, errors and the client are given."""

from collections.abc import Iterator

from actionspec.models.classes import TABLE

from .. import names
from ..graph import cyclic, dependencies_first
from ..spec import Spec
from .definitions import DefinitionWriter, field_view, with_missing
from .expressions import ANY, Alias, Module, View, joined, mentions
from .python import Symbol, bracketed, docstring, literal, statement
from .types import Types

_PATH = Symbol("pathlib", "Path")


def models(types: Types) -> View:
    """Each definition follows those that it names: pydantic is slow to read quoted annotations."""
    edges = {name: mentions(found) for name, found in types.definitions.items()}
    aliases = {name for name, found in types.definitions.items() if isinstance(found, Alias)}
    recursive = cyclic({name: [n for n in edges[name] if n in aliases] for name in aliases})
    in_cycles = cyclic(edges)
    # A class can name in quotes what comes later, but a plain alias needs it at once.
    for name in in_cycles - (aliases - recursive):
        edges[name] = [target for target in edges[name] if target not in in_cycles]
    simple_first = sorted(edges, key=lambda name: name not in aliases or bool(edges[name]))
    writer = DefinitionWriter(types, recursive)
    views = list(map(writer.view, dependencies_first({n: edges[n] for n in simple_first})))
    entries = [f"{literal(key)}: {literal(entry)}" for key, entry in types.class_table.items()]
    return {
        "for_py311": writer.has_quotes,
        "definitions": views,
        "table": entries and statement(bracketed(f"{TABLE} = {{", entries, "}", split=True)),
        "imports": writer.module.block(),
    }


def errors(spec: Spec, types: Types) -> View:
    classes = {name: names.class_name(name) for name in spec.contract.errors}
    module = Module("qualified", classes.values(), future=any(types.errors.values()))
    views = []
    for name, error in spec.contract.errors.items():
        fields = types.errors[name]
        attributes = names.error_fields([field.wire for field in fields])
        base = module.name(Symbol("actionspec", "ActionError"))
        views.append(
            {
                "dataclass": module.name(Symbol("dataclasses", "dataclass")),
                "head": statement(f"class {classes[name]}({base}):"),
                "doc": docstring(error.description or error.message, 4),
                "tag": statement(f"    _tag = {literal(name)}"),
                "fields": [
                    field_view(module, f._replace(secret=False), attributes) for f in fields
                ],
                "has_secret": any(field.secret for field in fields),
            }
        )
    return {"errors": views, "imports": module.block()}


def client(spec: Spec, types: Types) -> View:
    module = Module("qualified", ["Client"])
    methods = {
        name: names.function_name(name) for name, a in spec.contract.actions.items() if a.tool
    }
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
    for name, method in methods.items():
        if model := types.class_of(types.inputs[name]):
            attributes = names.model_fields([field.wire for field in model.fields], ())
            parameters, entries = ["*"] if model.fields else [], []
            for field in model.fields:
                union, default = with_missing(field)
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
            "head": statement(bracketed(f"async def {method}(", ["self", *parameters], returns, 4)),
            "doc": docstring(spec.contract.actions[name].description, 8),
            "call": statement(
                bracketed("return await self._call(", call, ")", 8, split="\n" in arguments)
            ),
        }
