"""TypedDicts for the schemas that models cannot express, from datamodel-code-generator.

It decides the types. Its output is then read back, so that these definitions are named, ordered
and written like all others in `models.py`.
"""

import ast
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from actionspec.schema.walk import Schema
from datamodel_code_generator import (
    DataModelType,
    Formatter,
    InputFileType,
    PythonVersion,
    generate,
)

from .. import names
from .expressions import (
    ANY,
    NONE,
    SCALARS,
    Alias,
    Definition,
    Field,
    TypedDictClass,
    Union,
    dict_of,
    list_of,
    literal_of,
    merged,
    named,
)
from .generator_input import GeneratorInput
from .python import Expression

_OPTIONS: dict[str, Any] = {
    "input_file_type": InputFileType.JsonSchema,
    "output_model_type": DataModelType.TypingTypedDict,
    "target_python_version": PythonVersion.PY_311,
    "formatters": [Formatter.BUILTIN],
    "use_closed_typed_dict": False,  # mypy does not know these yet.
    "allow_remote_refs": False,
    "use_field_description": True,
    "skip_root_model": True,
    # Each of these reads a form as JSON Schema means it, where the default is looser.
    "intersect_combined_schema_keywords": True,
    "intersect_merged_allof_members": True,
    "distribute_allof_over_unions": True,
    "distribute_allof_over_object_branches": True,
    "read_allof_sites_by_their_schema": True,
    "read_object_keywords_by_type": True,
    "use_typed_nullable_map_values": True,
    "use_typed_map_values_beside_other_types": True,
    "keep_self_referencing_array_items": True,
}
_BUILT_IN: dict[str, Expression] = {
    "str": SCALARS["string"],
    "int": SCALARS["integer"],
    "float": SCALARS["number"],
    "bool": SCALARS["boolean"],
    "list": list_of((ANY,)),
    "dict": dict_of((ANY,)),
}


def typed_dicts(
    roots: Mapping[str, Schema],
    types: Mapping[str, Schema],
    class_names: Mapping[str, str],
    claim: Callable[[str], str],
    defined: Collection[str],
) -> dict[str, Definition]:
    """A definition for each root, and for what those need.

    Args:
        roots: The schemas to type, by their Python names.
        types: The spec's named types, which they may refer to.
        class_names: The Python name of each named type.
        claim: Gives a Python name that is not in use.
        defined: The named types whose Python name already stands for something else.
    """
    document = GeneratorInput(roots, types)
    with warnings.catch_warnings():
        # It warns of the constraints that a type cannot hold. The validator has those.
        warnings.simplefilter("ignore")
        source = generate({"$defs": document.definitions}, **_OPTIONS)
    reader = _Reader(str(source), document, claim)
    for generated, node in document.sources.items():
        declared = unquote(node.pointer).removeprefix("#/types/")
        if declared in types:
            reader.names[generated] = class_names[declared], declared not in defined
    return reader.read()


class _Reader:
    """Reads the classes and aliases that the roots need out of the generator's module."""

    def __init__(self, source: str, document: GeneratorInput, claim: Callable[[str], str]) -> None:
        self.names: dict[str, tuple[str, bool]] = {}
        """The name that a definition should have, and whether that name is its own already."""
        self._document, self._claim = document, claim
        self._classes: dict[str, ast.ClassDef] = {}
        self._aliases: dict[str, ast.expr] = {}
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                self._classes[node.name] = node
            elif isinstance(node, ast.AnnAssign) and node.value:
                self._aliases[ast.unparse(node.target)] = node.value
        # An object with no fields takes any key, where an empty TypedDict would take none.
        for name in [name for name in self._classes if not self._annotations(name)]:
            del self._classes[name]
            self._aliases[name] = ast.Name("dict")
        self._given: dict[str, str] = {}
        self._waiting: list[str] = []

    def read(self) -> dict[str, Definition]:
        definitions: dict[str, Definition] = {}
        for name, generated in self._document.roots.items():
            if self._given.setdefault(generated, name) == name:
                self._waiting.append(generated)
            else:
                definitions[name] = Alias(None, named(self._given[generated]))
        for generated in self._waiting:
            name, source = self._given[generated], self._document.sources.get(generated)
            description = source.schema.get("description") if source else None
            if generated in self._classes:
                definitions[name] = TypedDictClass(description, self._fields(generated, name))
            else:
                definitions[name] = Alias(description, self._type(self._aliases[generated], name))
        return definitions

    def _fields(self, generated: str, owner: str) -> list[Field]:
        fields = []
        for token, (annotation, about) in self._annotations(generated).items():
            wire, optional = self._document.texts[token], _arguments(annotation, "NotRequired")
            union = self._type(
                optional[0] if optional else annotation, names.inline_class(owner, wire)
            )
            fields.append(Field(wire, union, not optional, self._document.texts.get(about)))
        return fields

    def _annotations(self, generated: str) -> dict[str, tuple[ast.expr, str]]:
        """Each key's annotation and docstring, inherited ones too: mypy lets none be narrowed."""
        found: dict[str, tuple[ast.expr, str]] = {}
        while isinstance(target := self._aliases.get(generated), ast.Name):
            generated = target.id
        if (node := self._classes.get(generated)) is None:
            return found
        for base in node.bases:
            found = self._annotations(ast.unparse(base)) | found
        for line, following in zip(node.body, [*node.body[1:], None], strict=True):
            if isinstance(line, ast.AnnAssign):
                about = following.value if isinstance(following, ast.Expr) else None
                text = str(about.value).strip() if isinstance(about, ast.Constant) else ""
                found[ast.unparse(line.target)] = line.annotation, text
        return found

    def _type(self, node: ast.expr, hint: str) -> Union:
        """`hint` is what to call a class that the schema gave no name."""
        members = list(_members(node))
        several = sum(map(self._is_class, members)) > 1
        union: list[Expression] = []
        for number, member in enumerate(members, 1):
            union += self._member(member, f"{hint}Option{number}" if several else hint)
        return merged(union)

    def _member(self, node: ast.expr, hint: str) -> Union:
        if isinstance(node, ast.Constant):
            return (NONE,)
        if isinstance(node, ast.Name):
            return self._reference(node.id, hint)
        if items := _arguments(node, "list"):
            return (list_of(self._type(items[0], names.inline_class(hint, "Item"))),)
        if entry := _arguments(node, "dict"):
            return (dict_of(self._type(entry[1], names.inline_class(hint, "Value"))),)
        values = list(map(ast.literal_eval, _arguments(node, "Literal")))
        present = [
            self._document.texts[v] if isinstance(v, str) else v for v in values if v is not None
        ]
        null = (NONE,) if None in values else ()
        return ((literal_of(present),) if present else ()) + null or (ANY,)

    def _reference(self, generated: str, hint: str) -> Union:
        if generated in self._given:
            return named(self._given[generated])
        if generated not in self._classes and generated not in self._aliases:
            return (_BUILT_IN.get(generated, ANY),)
        if generated in self._aliases:
            target, *others = _members(self._aliases[generated])
            # mypy does not finish on a class that holds itself under many other names.
            if not others and self._is_class(target):
                return self._reference(ast.unparse(target), hint)
        name, is_own = self.names.get(generated, (hint, False))
        if not is_own and generated in self._aliases and self._is_flat(self._aliases[generated]):
            return self._type(self._aliases[generated], hint)
        if not is_own and generated in self.names:
            name += "Dict" if generated in self._classes else "Json"
        self._given[generated] = name if is_own else self._claim(name)
        self._waiting.append(generated)
        return named(self._given[generated])

    def _is_class(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._classes

    def _is_flat(self, value: ast.expr) -> bool:
        """Whether it names no alias, and so can be written out wherever it is used."""
        mentioned = (getattr(node, "id", getattr(node, "value", None)) for node in ast.walk(value))
        return not any(name in self._aliases for name in mentioned if isinstance(name, str))


def _members(node: ast.expr) -> Iterator[ast.expr]:
    """The members of a union, however it is spelled."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            waiting.append(ast.parse(node.value, mode="eval").body)
        elif isinstance(node, ast.BinOp):
            waiting += [node.right, node.left]
        elif optional := _arguments(node, "Optional"):
            waiting += [ast.Constant(None), *optional]
        elif members := _arguments(node, "Union"):
            waiting += reversed(members)
        else:
            yield node


def _arguments(node: ast.expr, generic: str) -> list[ast.expr]:
    """What stands in the brackets of `generic[...]`; nothing if the node is not that."""
    if not isinstance(node, ast.Subscript) or getattr(node.value, "id", None) != generic:
        return []
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]
