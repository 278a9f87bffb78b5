"""The default binding: a Python function in the package's `handlers/`."""

import ast
from collections.abc import Iterator

from actionspec.contract import Action, Contract

from .. import names
from ..findings import Finding, Rule
from .protocol import Binding, ReadPackageFile

UNTOUCHED_STUB = Rule("untouched-stub", "warning")


def _describe(name: str, action: Action) -> str:
    return f"Handler: `{names.handler_file(name)}`"


def _untouched_stubs(contract: Contract, read: ReadPackageFile) -> Iterator[Finding]:
    """The actions whose handler only raises `Unimplemented`."""
    for name in (name for name, action in contract.actions.items() if action.binding == "handler"):
        try:
            module = ast.parse(read(names.handler_file(name)))
        except (OSError, SyntaxError, ValueError):
            continue
        if any(_is_stub(statement, names.function_name(name)) for statement in module.body):
            message = "its handler is still the stub, so every call fails"
            yield Finding(UNTOUCHED_STUB, "action", message, action=name)


def _is_stub(statement: ast.stmt, function: str) -> bool:
    match statement:
        case ast.AsyncFunctionDef(name=name, body=[*before, ast.Raise(exc=ast.Name(id=raised))]):
            only_a_docstring = len(before) == (1 if ast.get_docstring(statement) else 0)
            return name == function and only_a_docstring and raised.startswith("Unimplemented")
    return False


HANDLER = Binding(describe=_describe, lint_rules=[UNTOUCHED_STUB], lint=_untouched_stubs)
