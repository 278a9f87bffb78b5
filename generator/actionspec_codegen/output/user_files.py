"""Finds the handlers and hooks that no longer fit their spec, and gives a message for each."""

import ast
import re
import symtable
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from actionspec.spelling import nearest

from .. import names
from ..render import PackageFiles
from .manifest import SCHEMA_FILE, Manifest, files_in, read_text

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t][\w. \t]+)?import[ \t]+(?:\([^)]*|.*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:class )?(\w+)(?=\(| = )", re.MULTILINE)
_STUB_IMPORT = re.compile(r"^from \.\.context import (Caller)?Context\b", re.MULTILINE)


def handlers_to_move(folder: Path, package: PackageFiles) -> dict[str, str]:
    """By each handler's file that still has a former name of its action, the file to move it to."""
    moves = {}
    for action, aliases in package.aliases.items():
        if (new := names.handler_file(action)) in package.stubs and not (folder / new).exists():
            olds = (old for old in map(names.handler_file, aliases) if old not in package.stubs)
            if old := next((old for old in olds if (folder / old).exists()), None):
                moves[old] = new
    return moves


def orphaned_handlers(
    folder: Path,
    package: PackageFiles | None,
    generated: Collection[str],
    to_move: Mapping[str, str],
) -> Iterator[str]:
    """The handlers in a package's folder that no action runs, and that no other module imports."""
    for old, new in to_move.items():
        yield (
            f"the action was renamed, so move {(folder / old).as_posix()} to "
            f"{(folder / new).as_posix()}, and rename its function to `{Path(new).stem}`"
        )
    modules = files_in(folder / "handlers", ".py")
    stubs = {*(package.stubs if package else ()), *to_move}
    unused = [p for p in modules if f"handlers/{p.name}" not in stubs and _is_handler(p)]
    if not unused:
        return
    own = [path for path in files_in(folder, ".py") if path.name not in generated]
    imports = {path: " ".join(_IMPORT.findall(read_text(path))) for path in (*modules, *own)}
    users = imports.keys() - set(unused)
    imported = {word for path in users for word in re.findall(r"\w+", imports[path])}
    for path in (path for path in unused if path.stem not in imported):
        if package and (replaced := package.replaced.get(f"handlers/{path.name}")):
            action, key = replaced
            yield f"`{action}` has `{key}`, so {path.as_posix()} no longer runs; move or delete it"
        else:
            yield f"no action has the handler {path.as_posix()}; move or delete it"


def _is_handler(path: Path) -> bool:
    """Whether the file has a function of its own name, with more than one parameter."""
    head = rf"^(async )?def {re.escape(path.stem)}\([^)]*,\s*\w"
    return bool(re.search(head, read_text(path), re.MULTILINE))


def missing_functions(folder: Path, package: PackageFiles) -> Iterator[str]:
    """The functions that the spec has come to need in a handler's file, and that are not there."""
    for name, needed in package.functions.items():
        for function in _undefined(read_text(folder / name), needed) if needed else ():
            yield (
                f"{(folder / name).as_posix()} has no `async def {function}(input, ctx)`, "
                f"which {needed[function]} calls for; add it"
            )


def missing_handlers(folder: Path, package: PackageFiles) -> Iterator[str]:
    """The handlers' files that do not define their function, as after a move."""
    for path in (folder / name for name in package.functions):
        source = read_text(path)
        if f"def {path.stem}(" not in source and _undefined(source, [path.stem]):
            yield f"{path.as_posix()} must define the function `{path.stem}`"


def _undefined(source: str, wanted: Collection[str]) -> list[str]:
    """The wanted names that a module surely lacks. If it cannot be told, there are none."""
    if source and "import *" not in source:
        with suppress(SyntaxError, ValueError):
            defined = _top_level(source)
            return [name for name in wanted if name not in defined]
    return []


def former_names_in_hooks(folder: Path, package: PackageFiles) -> Iterator[str]:
    """A rule that compares an action's name with its former one would silently stop applying."""
    quoted = set(re.findall(r"""["']([\w.-]+)["']""", read_text(folder / "hooks.py")))
    for action, aliases in package.aliases.items():
        for alias in sorted(quoted.intersection(aliases)) if action not in quoted else ():
            yield (
                f"{(folder / 'hooks.py').as_posix()} names `{alias}`, but hooks are now told "
                f"`{action}`, whichever name was called"
            )


def stale_imports(folder: Path, package: PackageFiles) -> Iterator[str]:
    """The names that the user's files take from `models.py` or `errors.py`, and that are gone."""
    modules = {name: package.generated[f"{name}.py"] for name in ("models", "errors")}
    defined = {name: set(_DEFINITION.findall(text)) for name, text in modules.items()}
    own = [path for path in files_in(folder, ".py") if path.name not in package.generated]
    to_move = handlers_to_move(folder, package)
    for path in (*own, *files_in(folder / "handlers", ".py")):
        name = path.relative_to(folder).as_posix()
        if path in own or name in package.stubs or name in to_move or not _is_handler(path):
            for line, module, used in _generated_names(read_text(path), name, package.name):
                if used not in defined[module] and used not in _top_level(modules[module]):
                    guess = nearest(_after_renames(used, package), sorted(defined[module]))
                    fix = f"did you mean `{guess}`?" if guess else "use its new name"
                    yield f"{path.as_posix()}:{line}: {module}.py no longer has `{used}`; {fix}"


def _after_renames(class_name: str, package: PackageFiles) -> str:
    """The classes of an action's input and success are named after it."""
    for action, aliases in package.aliases.items():
        for old in map(names.action_class_prefix, aliases):
            if class_name.startswith(old):
                return names.action_class_prefix(action) + class_name.removeprefix(old)
    return class_name


def _generated_names(source: str, file: str, package: str) -> Iterator[tuple[int, str, str]]:
    """The line, module and name of each use, as `from ..models import A` or as `models.A`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return
    modules: dict[str, str] = {}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        steps = node.module.split(".") if node.module else []
        if node.level == file.count("/") + 1:
            steps = [package, *steps]
        elif node.level or len(steps) < 2:
            continue
        for alias in node.names:
            if steps[-2:] in ([package, "models"], [package, "errors"]) and alias.name != "*":
                yield alias.lineno, steps[-1], alias.name
            elif steps[-1] == package and alias.name in ("models", "errors"):
                modules[alias.asname or alias.name] = alias.name
    # A variable of the same name, such as a list of `errors`, has no attribute that is a class.
    for each in nodes:
        match each:
            case ast.Attribute(ast.Name(owner), attr) if owner in modules and attr[0].isupper():
                yield each.lineno, modules[owner], attr


def _top_level(source: str) -> set[str]:
    """The names that a module defines or imports. Raises SyntaxError or ValueError."""
    symbols = symtable.symtable(source, "module", "exec").get_symbols()
    return {symbol.get_name() for symbol in symbols if symbol.is_local()}


def were_left_by_a_build(folder: Path) -> bool:
    """Whether a folder holds the hooks or handlers of a package whose other files were removed."""
    if names.package_name(folder.name) != folder.name or (folder / "__init__.py").exists():
        return False
    hooks = set(re.findall(r"\w+", read_text(folder / "hooks.py")))
    return hooks >= {"Services", "lifespan", "authorize", "verify_token"} or any(
        _STUB_IMPORT.search(read_text(path)) for path in files_in(folder / "handlers", ".py")
    )


def orphaned_hooks(folder: Path, packages: Sequence[PackageFiles]) -> Iterator[str]:
    """If the spec was only renamed, its new package would start without these hooks."""
    if _has_edited_hooks(folder, packages):
        yield (
            f"no spec builds {folder.as_posix()}, so the `authorize` and other hooks in "
            f"{(folder / 'hooks.py').as_posix()} would no longer run; if the spec was renamed, "
            "move that file to the new package's folder, and otherwise delete it"
        )


def hooks_left_behind(
    other: Manifest, packages: Sequence[PackageFiles], out: Path
) -> Iterator[str]:
    """A build of one file cannot tell that another spec was renamed, except by these signs."""
    if not _has_edited_hooks(other.folder, packages):
        return
    hooks = (other.folder / "hooks.py").as_posix()
    actions = (found[1] for found in map(SCHEMA_FILE.fullmatch, other.files) if found)
    handlers = {names.handler_file(action) for action in actions}
    gone = [name for name in handlers if not (other.folder / name).exists()]
    for package in packages:
        folder = out / package.name
        moved = any((folder / name).exists() for name in gone)
        if moved and not _has_edited_hooks(folder, packages):
            yield (
                f"handlers were moved from {other.folder.as_posix()} to {folder.as_posix()} "
                f"without {hooks} and its `authorize`; move that too, or delete it"
            )
        elif not (folder / "hooks.py").exists() and not handlers.isdisjoint(package.replaced):
            # An action with no handler has nothing to move, and runs as soon as it is built.
            yield (
                f"{folder.as_posix()} would serve actions of {other.folder.as_posix()} without "
                f"{hooks} and its `authorize`; move or copy that file there first"
            )


def _has_edited_hooks(folder: Path, packages: Sequence[PackageFiles]) -> bool:
    """Whether `hooks.py` does anything that a fresh one would not, whichever release wrote it."""
    if not (source := read_text(folder / "hooks.py")):
        return False
    try:
        own, imported = _statements(source)
    except (SyntaxError, ValueError):
        return True
    stubs = (_statements(package.stubs["hooks.py"]())[0] for package in packages)
    return not any(own.items() <= stub.items() and not imported & {"*", *stub} for stub in stubs)


def _statements(source: str) -> tuple[dict[str, str], set[str]]:
    """The code of each name that a module defines, less its docstring, and the imported names."""
    defined: dict[str, str] = {}
    imported: set[str] = set()
    for node in ast.parse(source).body:
        match node:
            case ast.Import() | ast.ImportFrom():
                imported |= {alias.asname or alias.name for alias in node.names}
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                body = node.body[1:] if ast.get_docstring(node) else node.body
                defined[node.name] = " ".join(map(ast.dump, [*node.decorator_list, *body]))
            case ast.Assign(targets=[ast.Name(id=name)]):
                defined[name] = ast.dump(node.value)
            case ast.Expr(value=ast.Constant()):
                pass
            case _:
                defined[ast.dump(node)] = ""
    return defined, imported
