"""Reads the `scale` and the bounds of a `decimal`, with every digit as it was typed."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from actionspec.schema.decimals import BOUNDS, as_text

from ..reading.yaml.nodes import Entry, Map, Node, Scalar, Seq
from ..reading.yaml.read import Reader, Section

_MAX_SCALE = 1000


def read_limits(
    definition: Map, keys: Section, named: Mapping[str, Entry], reader: Reader
) -> dict[str, Any]:
    """The limits among a definition's keys. There are none unless it is a `decimal`."""
    if not (stated := [key for key in ("scale", *BOUNDS) if key in keys]):
        return {}
    types = _built_in_types(definition, named) - {"null"}
    if types == {"decimal"}:
        return {
            key: (_scale if key == "scale" else read_bound)(keys[key], reader) for key in stated
        }
    if "decimal" in types:
        message = f"`{stated[0]}` would not reach the decimal in this union"
        fix = "give it to each member, under `union`"
        reader.report(keys[stated[0]].place, "idle-constraint", message, fix)
    elif "scale" in keys:
        message, fix = "`scale` goes with `decimal`", "write `type: decimal`, or drop `scale`"
        reader.report(keys["scale"].place, "idle-constraint", message, fix)
    return {}


def _built_in_types(definition: Node, named: Mapping[str, Entry]) -> set[str]:
    """What it stands for, through unions and names. A named type may not have been read yet."""
    waiting = [definition]
    found: set[str] = set()
    seen: set[str] = set()
    for node in waiting:
        if isinstance(node, Seq):
            waiting += node.items
        elif isinstance(node, Map):
            inner = [node.entries[key].value for key in ("type", "union") if key in node.entries]
            waiting += inner
            found |= set() if inner else {"another"}
        else:
            for name in {name.strip() for name in node.text.split("|")} - seen:
                seen.add(name)
                if name in named:
                    waiting.append(named[name].value)
                else:
                    found.add(name)
    return found


def _scale(node: Node, reader: Reader) -> int:
    wanted = f"a whole number from 0 to {_MAX_SCALE}"
    scale = reader.number(node, wanted, lambda n: 0 <= n <= _MAX_SCALE and not n % 1)
    return _MAX_SCALE if scale is None else int(scale)


def read_bound(node: Node, reader: Reader) -> str:
    try:
        text = as_text(Decimal(node.text)) if isinstance(node, Scalar) else None
    except ArithmeticError:
        text = None
    if text is None or len(text) > 2 * _MAX_SCALE:
        reader.expected(node, "a decimal, such as 12.50")
        return "0"
    return text
