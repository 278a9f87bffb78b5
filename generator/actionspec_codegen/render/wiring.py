"""What the templates of `server.py` and of a handler's stub are given."""

from actionspec.contract import Action

from .. import names
from ..spec import Spec
from .module import Module, View
from .python import Symbol, bracketed, docstring, literal, statement
from .types import (
    Types,
    joined,
)


def server(spec: Spec, types: Types, digest: str) -> View:
    own = {"wiring", "create_server", "errors", "hooks", "Hooks", "Path", "Wiring"}
    module = Module("qualified")
    for symbol in (Symbol("pathlib", "Path"), Symbol(".", "errors"), Symbol(".", "hooks")):
        module.name(symbol)
    for name in ("Hooks", "Wiring"):
        module.name(Symbol("actionspec", name))
    bindings = []
    for name, action in spec.contract.actions.items():
        function = names.function_name(name)
        signature = [module.spell(joined(t[name])) for t in (types.inputs, types.successes)]
        file = module.name(Symbol(".handlers", function), own)
        bound = [f"{file}.{function}"]
        if action.approval == "conditional":
            bound.append(f"needs_approval=lambda: {file}.needs_approval")
        head = f"wiring.{'public' if action.public else 'protected'}("
        slot = bracketed(head, [literal(name), *signature], "", split=True)
        bindings.append(statement(slot + bracketed(").bind(", bound, ")")))
    return {"bindings": bindings, "digest": digest, "imports": module.block()}


def handler(name: str, action: Action, types: Types) -> View:
    function = names.function_name(name)
    module = Module("imported", [function, "needs_approval"])
    input_type, success = (module.spell(joined(t[name])) for t in (types.inputs, types.successes))
    context = module.name(Symbol("..context", "Context" if action.public else "CallerContext"))
    parameters = [f"input: {input_type}", f"ctx: {context}"]
    raises = ", ".join(map(names.class_name, action.errors))
    notes = f"\n\nMay raise, from ..errors: {raises}." if raises else ""
    asks = None
    if action.approval == "conditional":
        returns = f") -> {module.name(Symbol('builtins', 'bool'))}:"
        asks = statement(bracketed("async def needs_approval(", parameters, returns))
    return {
        "head": statement(bracketed(f"async def {function}(", parameters, f") -> {success}:")),
        "doc": docstring(action.description + notes, 4),
        "unimplemented": module.name(Symbol("actionspec", "Unimplemented")),
        "needs_approval": asks,
        "imports": module.block(),
    }
