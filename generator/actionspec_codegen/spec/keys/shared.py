"""Keys that both a server and an action have."""

from typing import Any

from actionspec.schema.walk import Schema

from ...diagnostics import Place
from ...reading import editor
from ...reading.scope import Scope
from ...reading.yaml.nodes import Map, Node, Scalar, Seq
from ...reading.yaml.read import Reader
from .. import language
from .key import Key, prose

ICON = {
    "src": editor.text("An https: or data: URI."),
    "mimeType": editor.text("Such as image/png."),
    "sizes": editor.listed("text", "Such as 48x48, or any."),
    "theme": {"enum": ["light", "dark"]},
}


def _icons(node: Node, scope: Scope) -> list[dict[str, Any]]:
    reader = scope.reader
    icons = []
    for item in reader.items(node):
        keys = reader.section(item, ICON, "an icon")
        if isinstance(item, Map) and keys.lacks("src"):
            reader.report(item.place, "missing-key", "this icon has no `src`", "add its URI")
        icon = {
            "src": keys.read("src", reader.trimmed),
            "mimeType": keys.read("mimeType", reader.trimmed),
            "sizes": keys.read("sizes", lambda sizes: list(reader.names(sizes))),
            "theme": keys.read("theme", lambda theme: reader.choice(theme, ("light", "dark"))),
        }
        icons.append({key: value for key, value in icon.items() if value is not None})
    return icons


def _byte_count(node: Node, scope: Scope) -> int | float | None:
    wanted = "a whole number of bytes above 0, such as 100000"
    return scope.reader.number(node, wanted, lambda n: 0 < n < 2**53 and not n % 1)


def _hosts(node: Node, reader: Reader) -> dict[str, Place]:
    for item in node.items if isinstance(node, Seq) else ():
        if isinstance(item, Scalar) and item.text:
            reader.choice(item, language.HOSTS)
    return reader.names(node)


def _lint(keys: dict[str, Schema]) -> Key:
    """The key `lint`, whose lists of names go to `scope.lint`."""

    def read(node: Node, scope: Scope) -> None:
        reader = scope.reader
        scope.lint = {
            name: tuple(_hosts(value, reader) if name == "hosts" else reader.names(value))
            for name, value in reader.section(node, keys, "`lint`").items()
        }

    about = {"description": "Options of `codegen lint`."}
    return Key(editor.closed(keys) | about, read, line=None, field=None)


_IGNORE = editor.listed("text", "Ids of `codegen lint` rules that do not apply here.")
_HOSTS = {
    "type": "array",
    "items": {"enum": list(language.HOSTS)},
    "description": "The hosts whose rules fail `codegen lint`.",
}
ACTION_LINT = _lint({"ignore": _IGNORE})
SERVER_LINT = _lint({"ignore": _IGNORE, "hosts": _HOSTS})
TITLE = prose("A short label.")
ICONS = Key(editor.listed("icon", "Icons for hosts to show."), _icons, line=None)
MAX_RESULT_BYTES = Key(
    editor.count("A larger result is the error ResultTooLarge. No limit by default.", minimum=1),
    _byte_count,
    lambda size: f"Largest result: {size:,} bytes",
)
