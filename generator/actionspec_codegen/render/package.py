"""Every file of a generated package, by path."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import pydantic_core
from actionspec.contract import digest
from actionspec.jsontext import visible

from .. import names
from ..spec import Spec
from . import views, wiring
from .openapi import openapi
from .reference import reference
from .types import Types


@dataclass(frozen=True)
class PackageFiles:
    """What a build wants in one package's folder, by each file's path there."""

    name: str
    generated: Mapping[str, str]
    """Rewritten by every build."""
    stubs: Mapping[str, Callable[[], str]]
    """The user's. Each is rendered only if it is missing."""
    functions: Mapping[str, Mapping[str, str]]
    """What a handler's file must define besides its handler, each with the key that asks for it."""
    replaced: Mapping[str, tuple[str, str]]
    """Each action that has no handler, with its binding, by the file that it would have."""
    aliases: Mapping[str, Sequence[str]]
    """The former names of each action that has any."""


def render(spec: Spec) -> PackageFiles:
    contract, types = spec.contract, Types(spec)
    contract_text = visible(contract.to_json()) + "\n"
    wired = wiring.server(spec, types, digest(contract_text.encode()))
    generated = {
        "README.md": template("README.md", **reference(spec)),
        "__init__.py": template("__init__.py"),
        "__main__.py": template("__main__.py"),
        "client.py": template("client.py", **views.client(spec, types)),
        "context.py": template("context.py", **wiring.context(types)),
        "contract.json": contract_text,
        "errors.py": template("errors.py", **views.errors(spec, types)),
        "models.py": template("models.py", **views.models(types)),
        "openapi.json": json_file(openapi(spec)),
        "server.py": template("server.py", **wired),
    }
    folded = [*sorted(generated.keys() - {"contract.json"}), "schemas/*.json", ".generated"]
    generated[".gitattributes"] = template("gitattributes", folded=folded)
    stubs: dict[str, Callable[[], str]] = {
        "hooks.py": lambda: template("hooks.py"),
        "handlers/__init__.py": lambda: template("handlers.py"),
    }

    def stub_of(name: str) -> Callable[[], str]:
        return lambda: template("handler.py", **wiring.handler(name, contract.actions[name], types))

    functions, replaced = {}, {}
    for name, action in contract.actions.items():
        stem = f"schemas/{names.file_stem(name)}"
        generated[f"{stem}.input.json"] = json_file(action.input)
        if action.structured_output is not None:
            generated[f"{stem}.output.json"] = json_file(action.structured_output)
        handler = names.handler_file(name)
        if action.binding == "handler":
            stubs[handler] = stub_of(name)
            functions[handler] = {each.name: each.key for each in wiring.companions(action)}
        else:
            replaced[handler] = name, action.binding
    aliases = {name: action.aliases for name, action in contract.actions.items() if action.aliases}
    return PackageFiles(spec.package, generated, stubs, functions, replaced, aliases)


def json_file(value: Any) -> str:
    # The standard library indents in Python, which is ten times slower.
    return visible(pydantic_core.to_json(value, indent=2).decode()) + "\n"


def template(name: str, /, **view: Any) -> str:
    return _environment().get_template(f"{name}.jinja").render(view).rstrip("\n") + "\n"


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("actionspec_templates", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
