"""`repairArguments`: undoing what some hosts do to values, where they would be refused."""

from typing import Any

from .. import jsontext
from .costs import one_budget
from .node import SchemaNode


def repaired(part: SchemaNode, arguments: Any, *, read_only: bool) -> Any:
    """The arguments with each string of JSON that fits read as that JSON.

    With `read_only`, a null or an empty string in an optional field is dropped too. A write keeps
    them, since they may have been meant to clear the field. Whatever fits already is untouched.
    """
    if jsontext.why_not_json(arguments):
        return arguments
    with one_budget():
        result = _Repairer(read_only).repair(part, arguments, 0)
    return arguments if result is not arguments and jsontext.why_not_json(result) else result


class _Repairer:
    def __init__(self, read_only: bool) -> None:
        self._read_only = read_only
        # Each member of a recursive union would otherwise repair the same subtrees again.
        # An entry holds its value, so that the id is not reused.
        self._done: dict[tuple[SchemaNode, int], tuple[Any, Any]] = {}

    def repair(self, part: SchemaNode, value: Any, depth: int) -> Any:
        if not isinstance(value, str | dict | list) or depth > jsontext.MAX_LEVELS:
            return value
        if isinstance(value, str):
            return value if part.accepts(value) else self._parsed(part, value, depth)
        if (part, id(value)) not in self._done:
            result = value if part.accepts(value) else self._inside(part, value, depth)
            self._done[part, id(value)] = value, result
        return self._done[part, id(value)][1]

    def _parsed(self, part: SchemaNode, text: str, depth: int) -> Any:
        try:
            parsed = jsontext.loads(text)
        except ValueError:
            return text
        if jsontext.why_not_json(parsed):
            return text
        parsed = parsed if isinstance(parsed, str) else self.repair(part, parsed, depth)
        return parsed if part.accepts(parsed) else text

    def _inside(self, part: SchemaNode, value: Any, depth: int) -> Any:
        for members in part.unions:
            if not any(member.accepts(value) for member in members):
                forms = [(member, self.repair(member, value, depth)) for member in members]
                value = next((form for member, form in forms if member.accepts(form)), value)
        for inner in part.conjuncts:
            value = self.repair(inner, value, depth)
        if isinstance(value, list):
            return [
                self.repair(judge, item, depth + 1) if (judge := part.of_item(index)) else item
                for index, item in enumerate(value)
            ]
        kept = {}
        for key, item in value.items():
            if not self._stands_for_absent(part, key, item):
                for inner in part.of_key(key):
                    item = self.repair(inner, item, depth + 1)
                kept[key] = item
        return kept

    def _stands_for_absent(self, part: SchemaNode, key: str, item: Any) -> bool:
        optional = key in part.fields and key not in part.required
        blank = item is None or item == ""
        return self._read_only and optional and blank and not part.fields[key].accepts(item)
