"""What the templates of `server.py`, `context.py` and a handler's stub are given."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from actionspec.contract import Action, FromHandler

from .. import names
from ..spec import Spec
from .expressions import Module, View, joined
from .python import Expression, Symbol, bracketed, docstring, literal, statement
from .types import Types

_OWN_NAMES = {"wiring", "create_server", "errors", "hooks", "getattr", "Hooks", "Path", "Wiring"}


class Companion(NamedTuple):
    """A function that a handler's file must define beside the handler."""

    name: str
    returns: str
    key: str
    """What asks for it in the spec."""


def companions(action: Action) -> Iterator[Companion]:
    if action.approval == "conditional":
        yield Companion("needs_approval", "bool", "`approval: conditional`")
    if isinstance(action.question, FromHandler):
        yield Companion("question", "str", "`question: {from: handler}`")


def server(spec: Spec, types: Types, digest: str) -> View:
    actions = spec.contract.actions
    is_lazy = all(action.binding != "handler" for action in actions.values())
    module = Module("lazy" if is_lazy else "qualified")
    for symbol in (Symbol("pathlib", "Path"), Symbol(".", "errors"), Symbol(".", "hooks")):
        module.name(symbol)
    for name in ("Hooks", "Wiring"):
        module.name(Symbol("actionspec", name))
    if is_lazy:
        module.name(Symbol("typing", "TYPE_CHECKING"))
        module.name(Symbol("actionspec.models.classes", "LazyModels"))
    return {
        "is_lazy": is_lazy,
        "bindings": [
            _binding(name, action, types.signature(name), module)
            for name, action in actions.items()
        ],
        "settings": types.settings and module.spell(joined(types.settings)),
        "has_approval": any(a.approval != "never" for a in spec.contract.actions.values()),
        "has_upstreams": bool(spec.contract.upstreams),
        "digest": digest,
        "imports": module.block(),
    }


def _binding(name: str, action: Action, signature: Iterable[Expression], module: Module) -> str:
    arguments = [literal(name), *map(module.spell, signature)]
    if action.binding != "handler":
        return statement(bracketed("wiring.declared(", arguments, ")"))
    function = names.function_name(name)
    file = module.name(Symbol(".handlers", function), _OWN_NAMES)
    bound = [f"{file}.{function}"]
    bound += [f"{each.name}=lambda: {file}.{each.name}" for each in companions(action)]
    head = "wiring.public(" if action.public else "wiring.protected("
    return statement(bracketed(head, arguments, "", split=True) + bracketed(").bind(", bound, ")"))


def context(types: Types) -> View:
    module = Module("qualified")
    return {"settings": types.settings and module.spell(joined(types.settings))}


def handler(name: str, action: Action, types: Types) -> View:
    function = names.function_name(name)
    others = {each.name: each.returns for each in companions(action)}
    module = Module("imported", [function, "needs_approval", *others])
    input_type, success = map(module.spell, types.signature(name))
    context = module.name(Symbol("..context", "Context" if action.public else "CallerContext"))

    def head(function: str, returns: str) -> str:
        parameters = [f"input: {input_type}", f"ctx: {context}"]
        return statement(bracketed(f"async def {function}(", parameters, f") -> {returns}:"))

    raises = ", ".join(map(names.class_name, action.errors))
    notes = f"\n\nMay raise, from ..errors: {raises}." if raises else ""
    heads = {n: head(n, module.name(Symbol("builtins", kind))) for n, kind in others.items()}
    return {
        "head": head(function, success),
        "doc": docstring(action.description + notes, 4),
        "unimplemented": module.name(Symbol("actionspec", "Unimplemented")),
        "needs_approval": heads.get("needs_approval"),
        "question": heads.get("question"),
        "imports": module.block(),
    }
