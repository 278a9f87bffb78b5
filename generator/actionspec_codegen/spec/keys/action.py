"""The keys of an action."""

from typing import Any

from actionspec.contract import Action, FromHandler, Scopes
from actionspec.contract.rates import RATE

from ... import markdown
from ...bindings import KEYED
from ...reading import editor
from ...reading.scope import Scope
from ...reading.yaml.nodes import Node
from . import access, shared, surfaces
from .approval import APPROVAL
from .key import Key, Table, flag, prose

_SHAPE = editor.ref("shape", "A field map, or a type expression.")
_HINTS = {
    **dict.fromkeys(("output", "returns", "outputSchema", "result"), "did you mean `success`?"),
    **dict.fromkeys(("parameters", "arguments", "inputSchema"), "did you mean `input`?"),
    "scopes": "write `caller: {scopes: [...]}`",
    "name": "an action's name is its key under `actions`",
}


def _seconds(node: Node, scope: Scope) -> float | None:
    return scope.reader.number(node, "a number of seconds above 0", lambda seconds: seconds > 0)


def _caller_line(caller: str | Scopes) -> str:
    needs = f"needs {markdown.codes(caller.scopes)}" if isinstance(caller, Scopes) else caller
    return f"Caller: {needs}"


def _question_line(question: str | FromHandler) -> str:
    text = markdown.text(question) if isinstance(question, str) else "written by the handler"
    return f"Question: {text}"


def _either(about: str, *forms: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": list(forms), "description": about}


_KEYS = {
    "description": prose(
        "What the action does. Models choose by it.",
        if_missing="add `description:` and say what it does",
    ),
    "caller": Key(
        _either(
            "Who may call.",
            {"enum": list(access.CALLERS)},
            editor.closed(access.CALLER, "scopes"),
        ),
        access.caller,
        _caller_line,
        if_missing="add `caller: anyone`, `authenticated` or `{scopes: [...]}`",
    ),
    "readOnly": flag(
        "Whether the action leaves everything as it was.",
        "Read-only",
        "Writes",
        if_missing="add `readOnly: true` or `false`",
    ),
    "input": Key(_SHAPE, read=None, line=None),
    "success": Key(_SHAPE, read=None, line=None, field="output"),
    "approval": APPROVAL,
    "question": Key(
        _either(
            "The first line of the approval question. `{field}` stands for a field's value.",
            editor.text("The line."),
            editor.closed(access.QUESTION, "from"),
        ),
        access.question,
        _question_line,
    ),
    "idempotencyKey": Key(
        editor.text("An input field. A retry with the same value gets the first call's outcome."),
        access.idempotency_key,
        lambda field: f"Idempotency key: {markdown.code(field)}",
    ),
    "aliases": Key(
        editor.listed("text", "Former names, which can still be called and are not listed."),
        lambda node, scope: tuple(scope.reader.names(node)),
        lambda aliases: f"Formerly: {markdown.codes(aliases)}",
    ),
    "title": shared.TITLE,
    "destructive": flag(
        "Whether it may delete or overwrite. MCP's default is true.",
        "May delete or overwrite",
        "Deletes and overwrites nothing",
    ),
    "idempotent": flag(
        "Whether a repeat changes nothing more. MCP's default is false.",
        "A repeat changes nothing more",
        "A repeat may change more",
    ),
    "openWorld": flag(
        "Whether it reaches outside systems. MCP's default is true.",
        "Reaches outside systems",
        "Reaches no outside system",
    ),
    "rateLimit": Key(
        {"type": "string", "pattern": f"^{RATE}$", "description": "Such as 30/minute."},
        access.rate,
        lambda rate: f"Rate limit: {rate}",
    ),
    "timeout": Key(
        editor.number("Seconds that the handler or the upstream may take."),
        _seconds,
        lambda seconds: f"Timeout: {seconds} s",
    ),
    "maxResultBytes": shared.MAX_RESULT_BYTES,
    "overflow": Key(
        {"enum": list(surfaces.ENDS), "description": "The end to keep of a text that is too long."},
        surfaces.overflow,
        lambda end: f"Of a longer text, the {end} is kept",
    ),
    "deprecated": Key(
        editor.text("Still served, but on its way out: true, or text that says what to use."),
        surfaces.deprecated,
        lambda why: "Deprecated" if why is True else f"Deprecated: {markdown.text(why)}",
    ),
    "resource": Key(
        editor.text("Also offer it as the resource at this URI. `{field}` is an input field."),
        surfaces.resource,
        lambda uri: f"Resource: {markdown.code(uri)}",
    ),
    "prompt": Key(
        editor.flag("Also offer it as a prompt. It must be read-only, with `success: text`."),
        surfaces.prompt,
        lambda _: "Offered as a prompt",
    ),
    "tool": Key(
        editor.flag("False offers a resource or a prompt as nothing else."),
        surfaces.tool,
        lambda _: "Not offered as a tool",
    ),
    "task": Key(
        _either(
            "Run it in the background. `required` refuses clients without MCP's tasks extension.",
            editor.flag("Whether it is a task."),
            {"enum": ["required"]},
        ),
        surfaces.task,
        lambda task: "Runs as a task" + ("" if task is True else ", for clients with tasks only"),
    ),
    "icons": shared.ICONS,
    "meta": Key(
        {"type": "object", "description": "Served as the tool's `_meta`."},
        lambda node, scope: scope.reader.json_object(node),
        line=None,
    ),
    "errors": Key(
        editor.listed("text", "Names from `errors` that the action may fail with."),
        access.errors,
        lambda errors: f"Errors: {markdown.codes(errors)}",
    ),
    **{name: Key(key.editor, key.read, line=None) for name, key in KEYED.items()},
    "lint": shared.ACTION_LINT,
}
ACTION = Table("action", Action, _KEYS, _HINTS)
