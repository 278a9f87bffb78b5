"""Finding the secret values in a call, and keeping them out of what people and logs are shown."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from os.path import commonprefix
from typing import Any
from urllib.parse import quote, quote_plus

from .node import SchemaNode
from .rewrite import Nodes, Rewriter
from .walk import Subschema, descendants, is_secret

MASK = "***"

# A shorter secret is masked only as a whole word, since it would be found inside most others.
_SHORTEST_INSIDE_WORDS = 4
_SHORTEST_PIECE = 12
_MAX_COMPARISONS = 10**8


def has_secrets(schema: Subschema) -> bool:
    """Whether a schema that stands alone marks any value as secret."""
    return any(is_secret(inner) for _, inner in descendants(schema))


def redact_fields(node: SchemaNode, value: Any) -> Any:
    """The value with `MASK` in place of each secret. It need not fit the schema."""
    return _Redactor(lambda secret: MASK).rewrite((node,), value)


def secret_texts(node: SchemaNode, value: Any) -> set[str]:
    """Each string and number inside the value's secrets, as `redact_text` takes them."""
    found: set[str] = set()
    _Redactor(lambda secret: found.update(_texts(secret))).rewrite((node,), value)
    return found


def redact_text(text: str, secrets: Collection[str]) -> str:
    """Text that may quote secrets, bare or escaped, with `MASK` in their place."""
    if len(secrets) * len(text) > _MAX_COMPARISONS:
        return MASK
    spellings = {spelling for secret in secrets if secret for spelling in _spellings(secret)}
    for spelling in sorted(filter(text.__contains__, spellings), key=len, reverse=True):
        if len(spelling) >= _SHORTEST_INSIDE_WORDS:
            text = text.replace(spelling, MASK)
        else:
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", MASK, text)
    return text


def redact_traceback(text: str, secrets: Collection[str]) -> str:
    """As `redact_text`, for text in which a secret may also be split into lines, or cut short."""
    # An exception group indents each line of a message.
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    text = redact_text(text, {*secrets, *lines})
    # Python and pydantic quote only the start of a long value, or its two ends.
    for line in lines:
        if line[:_SHORTEST_PIECE] in text or line[-_SHORTEST_PIECE:] in text:
            text = _without_start(_without_start(text, line)[::-1], line[::-1])[::-1]
    return text


def _without_start(text: str, secret: str) -> str:
    """The text with `MASK` wherever it has the start of the secret, however far that goes."""
    start, rest = secret[:_SHORTEST_PIECE], secret[_SHORTEST_PIECE:]
    if not rest:
        return text
    first, *others = text.split(start)
    after = (tail.removeprefix(commonprefix([tail, rest])) for tail in others)  # noqa: RUF071
    return MASK.join([first, *after])


def _spellings(secret: str) -> Iterator[str]:
    """As it is, and as JSON, Python and URLs escape it."""
    yield secret
    if not (secret.isascii() and secret.isalnum()):
        data = secret.encode(errors="replace")
        yield from (json.dumps(secret, ensure_ascii=flag)[1:-1] for flag in (True, False))
        yield from (repr(secret)[1:-1], repr(data)[2:-1])
        yield from (quote(data), quote(data, safe=""), quote_plus(data))


def _texts(secret: Any) -> Iterator[str]:
    if isinstance(secret, dict | list):
        for item in secret.values() if isinstance(secret, dict) else secret:
            yield from _texts(item)
    elif secret is not None and not isinstance(secret, bool) and secret != "":
        yield str(secret)


class _Redactor(Rewriter):
    """Follows every subschema that may describe a value. Where that is in doubt, it counts."""

    def __init__(self, replace: Callable[[Any], Any]) -> None:
        super().__init__()
        self._replace = replace

    def rewrite(self, nodes: Nodes, value: Any) -> Any:
        if not (nodes := tuple([node for node in nodes if node.reaches_secret])):
            return value
        if any(is_secret(node.schema) for node in self.applicable(nodes, value)):
            return self._replace(value)
        return super().rewrite(nodes, value)

    def conjuncts(self, node: SchemaNode) -> Iterable[SchemaNode]:
        return [*node.conjuncts, *node.conditionals]

    def choose(self, members: Nodes, value: Any) -> Sequence[SchemaNode]:
        return [member for member in members if member.accepts(value)] or members

    def of_key(self, nodes: Nodes, key: str) -> Nodes:
        return super().of_key(nodes, key) or _at(nodes, "unevaluatedProperties")

    def of_item(self, nodes: Nodes, index: int) -> Nodes:
        own = super().of_item(nodes, index) or _at(nodes, "unevaluatedItems")
        return own + _at(nodes, "contains")


def _at(nodes: Nodes, keyword: str) -> Nodes:
    return tuple(node.at(keyword) for node in nodes if keyword in node.schema)
