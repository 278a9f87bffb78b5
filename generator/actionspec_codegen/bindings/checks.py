"""The build's checks that several kinds of binding make."""

from collections.abc import Collection

from actionspec.schema.node import SchemaNode
from actionspec.schema.walk import is_closed

from ..diagnostics import Place
from ..reading.placeholders import check_name
from ..reading.scope import Scope
from ..reading.yaml.read import Section


def entry_name(keys: Section, key: str, place: Place, scope: Scope, example: str) -> str | None:
    """Which `upstream` or `database` an action uses. With only one, it need not say."""
    reader, names = scope.reader, scope.sections.get(f"{key}s", {})
    if not names:
        fix = f"add one at the top level, as in `{key}s: {example}`"
        reader.report(place, f"unknown-{key}", f"this server has no {key}s", fix)
    elif key in keys:
        if (name := reader.text(keys[key])) is None or name in names:
            return name
        fix = reader.suggest(name, names, "name one of " + ", ".join(names))
        reader.report(keys[key].place, f"unknown-{key}", f"no {key} is named `{name}`", fix)
    elif len(names) == 1:
        return next(iter(names))
    elif keys.lacks(key):
        message = f"this server has several {key}s, and the action names none"
        reader.report(place, "missing-key", message, f"add `{key}:` with " + " or ".join(names))
    return None


def check_input_is_used(
    used: Collection[str], place: Place, scope: Scope, user: str, where: str, whole: str
) -> None:
    """Report input that `user` would drop. A field goes `where`, and an object as `whole`."""
    if scope.shape is None:
        return
    for field in scope.fields or ():
        if field not in used and field != scope.values.get("idempotencyKey"):
            message = f"{user} does not use the input field `{field}`"
            fix = f"add it to {where}, or remove it from `input`"
            scope.reader.report(place, "unused-input", message, fix)
    if not all(is_closed(member.schema) for member in SchemaNode(scope.shape).alternatives):
        message = f"the input takes keys that it does not declare, and {user} would drop them"
        fix = f"close the input, or make the open object a field and send it as {whole}"
        scope.reader.report(place, "unused-input", message, fix)


def is_listed_error(name: str, place: Place, scope: Scope) -> bool:
    if name not in scope.values.get("errors", ()):
        fix = f"add `{name}` to the action's own `errors`"
        if name not in scope.errors:
            fix = scope.reader.suggest(name, scope.errors, "define it under `errors`, and list it")
        scope.reader.report(place, "unknown-error", f"the action does not list `{name}`", fix)
        return False
    return name in scope.errors


def check_input_fills(error: str, field: str, place: Place, scope: Scope, fix: str) -> None:
    """Report a field of a declared error that the input of the same name cannot fill."""
    if scope.fields is None:
        return
    declared, problem = SchemaNode(scope.errors[error]), None
    required = field in declared.required
    if field not in scope.fields:
        problem = "no input has its name" if required else None
    elif use := check_name(field, place, scope, whole=True, readable=True):
        ours, theirs = declared.fields[field].types, SchemaNode(use.schema).types
        ours |= {"integer"} if "number" in ours else set()
        if use.optional and required:
            problem = "the input of its name is optional"
        elif ours and theirs and not ours & theirs:
            problem = "the input of its name has another type"
    if problem:
        message = f"nothing fills the error's field `{field}`: {problem}"
        scope.reader.report(place, "missing-key", message, fix)
