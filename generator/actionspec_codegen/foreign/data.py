"""The JSON value in somebody else's JSON or YAML file.

A spec's own loader keeps the position of every node and is strict about style. An API description
can be many times larger than a spec, and its user cannot fix it, so this one keeps values only.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_BYTES = 64 * 2**20
MAX_ALIASED = 1_000_000
"""The most values that the aliases of a YAML file may stand for."""

_WORDS: dict[str, bool | None] = {"": None, "~": None} | {
    spell(word): value
    for word, value in [("null", None), ("true", True), ("false", False)]
    for spell in (str.lower, str.title, str.upper)
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,308}")
_RADIX = re.compile(r"0o[0-7]{1,64}|0x[0-9a-fA-F]{1,64}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_data(data: bytes, origin: str) -> Any:
    """Returns the value of a JSON or YAML file. Raises ValueError, naming it as `origin`."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"{origin} is larger than the limit of 64 MiB")
    try:
        text = data.decode(json.detect_encoding(data))
        if re.match(r'\s*[\[{]\s*["{\]}\[]', text):
            value = json.loads(text)
            return without_surrogates(value) if _ESCAPED_SURROGATE.search(text) else value
        return _Composer(yaml.parse(text, yaml.CSafeLoader)).document()
    except UnicodeDecodeError as error:
        raise ValueError(f"{origin} is not JSON or YAML in UTF-8: {error}") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{origin} is not JSON: {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise ValueError(f"{origin} is not JSON or YAML: {reason}") from None
    except RecursionError:
        raise ValueError(f"{origin} is nested too deeply") from None


def plain_value(text: str) -> Any:
    """Returns what YAML 1.2 makes of a scalar that has no quotes."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _RADIX.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return math.nan if _NOT_FINITE.fullmatch(text) else text


def without_surrogates(value: Any) -> Any:
    """Returns a copy with U+FFFD for each unpaired surrogate, which UTF-8 cannot hold."""
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


class _Composer:
    """Builds values from PyYAML's events, since its YAML 1.1 loader takes `no` for false."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.written = self.aliased = 0

    def document(self) -> Any:
        starts = (e for e in self.events if isinstance(e, yaml.DocumentStartEvent))
        found = [value for _ in starts if (value := self.value(next(self.events))) is not None]
        if len(found) != 1:
            raise ValueError("it holds several YAML documents" if found else "it is empty")
        return found[0]

    def value(self, event: Any) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        before = self.written + self.aliased
        self.written += 1
        if isinstance(event, yaml.ScalarEvent):
            quoted = event.style or str(event.tag).endswith(":str")
            value = event.value if quoted else plain_value(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item) for item in self.children()]
        else:
            value = self.mapping()
        if event.anchor:
            self.anchors[event.anchor] = value, self.written + self.aliased - before
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self.children():
            key = self.value(event)
            key = event.value if isinstance(event, yaml.ScalarEvent) else str(key)
            value = self.value(next(self.events))
            sources = value if isinstance(value, list) else [value]
            merges = key == "<<" and not getattr(event, "style", None)
            if merges and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    mapping |= {name: item for name, item in source.items() if name not in mapping}
            else:
                mapping[key] = value
        return mapping

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            line = event.start_mark.line + 1
            raise ValueError(f"no complete anchor stands above *{event.anchor} at line {line}")
        value, size = self.anchors[event.anchor]
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            raise ValueError(f"its aliases stand for more than {MAX_ALIASED:,} values")
        return value
