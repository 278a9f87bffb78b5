"""A statement's template as the text that a database prepares, and the parameters that it takes.

The database parses the SQL. This only tells quotes and comments from the rest.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..schema.from_text import kinds_of
from ..schema.node import SchemaNode
from . import placeholders
from .databases import Engine

_COMMON = r"""(?P<comment>--[^\n]*|/\*.*?\*/)|'(?:[^']|'')*'|(?P<name>"(?:[^"]|"")*")"""
_QUOTED = {
    "postgres": _COMMON + r"|\b[Ee]'(?:[^'\\]|\\.|'')*'|(?<![\w$])(\$(?:[^\W\d]\w*)?\$).*?\3",
    "sqlite": _COMMON + r"|`[^`]*`|\[[^\]]*\]",
}
_OWN_MARKER = {"postgres": r"(?<![\w$])\$\d+", "sqlite": r"\?\d*"}
_IS_MEMBER = {"postgres": "= ANY(%s)", "sqlite": "IN (SELECT value FROM json_each(%s))"}
_NAME = r"\{([^{}]*)\}"
_NULL_TEST = re.compile(
    rf"(?:\(|\b(?:AND|OR|NOT|WHERE|WHEN|HAVING|ON)\b)\s*{_NAME}\s*IS\s+(?:NOT\s+)?NULL\b",
    re.IGNORECASE,
)
_SORT_KEY = rf"\bORDER\s+BY\s+(?:[\w.\s]+,)*\s*{_NAME}\s*(?:$|[,)]|(?:ASC|DESC|NULLS|LIMIT)\b)"
_TRANSACTION = re.compile(
    r"(?:^|;)\s*(BEGIN|START|COMMIT|END|ROLLBACK(?![^;]*\bTO\b)|ABORT|PREPARE\s+TRANSACTION)\b",
    re.IGNORECASE,
)


class Parameter(NamedTuple):
    """What is bound for a placeholder: its value, whether it was given, or only its nullness."""

    name: str
    use: Literal["value", "given", "nullness"]


class Query:
    """One statement. `text` has a numbered marker for each of `parameters`."""

    def __init__(self, template: str, engine: Engine) -> None:
        self.engine = engine
        self._quoted = re.compile(_QUOTED[engine], re.DOTALL)
        self._code = without_quotes(template, engine).rstrip("; \t\r\n")
        self._template = template
        # PostgreSQL cannot type `$1 IS NULL OR a = $1`, so the test gets a parameter of its own.
        self._null_tests = {match.start(1) for match in _NULL_TEST.finditer(self._code)}
        self.parameters: list[Parameter] = []
        text = placeholders.PLACEHOLDER.sub(self._marker, template[: len(self._code)])
        self.text = self._quoted.sub(_as_identifier, text) if engine == "sqlite" else text

    def problems(self, input: SchemaNode) -> Iterator[str]:
        """The mistakes that a database would accept. `input` is the action's."""
        for match in placeholders.PLACEHOLDER.finditer(self._template):
            if match[1] is not None and not self._code.startswith("{", match.start()):
                yield (
                    f"`{match[0]}` is inside quotes or a comment, where it is not a parameter; "
                    f"move it out, as in `'%' || {match[0]} || '%'`"
                )
        for name in re.findall(_SORT_KEY, self._code, re.IGNORECASE):
            yield f"`ORDER BY {{{name}}}` sorts by a constant; choose the column with CASE"
        for name in re.findall(rf"\bIN\s*\(\s*{_NAME}\s*\)", self._code, re.IGNORECASE):
            if name in input.fields and "array" in kinds_of(input.fields[name]):
                form = _IS_MEMBER[self.engine] % f"{{{name}}}"
                yield f"`{{{name}}}` is a list, and so one value; write `{form}`"
        if marker := re.search(_OWN_MARKER[self.engine], re.sub(_NAME, " ", self._code)):
            yield f"`{marker[0]}` is bound to nothing; write a placeholder, such as `{{id}}`"
        # A trigger's or a function's body has an END of its own, after a semicolon.
        if problem := transaction_problem(self._code.partition(";")[0], self.engine):
            yield problem

    def _marker(self, match: re.Match[str]) -> str:
        if (name := match[1]) is None:
            return match[0][0]
        if name.endswith("?"):
            parameter, cast = Parameter(name[:-1], "given"), "::boolean"
        elif match.start(1) in self._null_tests:
            parameter, cast = Parameter(name, "nullness"), "::boolean"
        else:
            parameter, cast = Parameter(name, "value"), ""
        if parameter not in self.parameters:
            self.parameters.append(parameter)
        number = self.parameters.index(parameter) + 1
        return marker(self.engine, number) + (cast if self.engine == "postgres" else "")


def marker(engine: Engine, number: int) -> str:
    return f"${number}" if engine == "postgres" else f"?{number}"


def may_write_column(sql: str, name: str) -> bool:
    """Whether a write names the column, or inserts with no list of columns."""
    pattern = rf"\bINTO\s+\S+\s+(?:VALUES|SELECT)\b|(?<!\w){re.escape(name)}(?!\w)"
    return re.search(pattern, sql, re.IGNORECASE) is not None


def identifier(engine: Engine, name: str) -> str:
    """A quoted name. In double quotes, SQLite would read one that is misspelt as a string."""
    quote = '"' if engine == "postgres" else "`"
    return quote + name.replace(quote, quote * 2) + quote


def without_quotes(sql: str, engine: Engine) -> str:
    """Text of the same length, with each comment as spaces and all that is quoted as `'`."""

    def blank(match: re.Match[str]) -> str:
        return (" " if match["comment"] else "'") * len(match[0])

    return re.sub(_QUOTED[engine], blank, sql, flags=re.DOTALL)


def transaction_problem(sql: str, engine: Engine) -> str | None:
    """Why the text may not run, if it begins or ends a transaction. Savepoints are allowed."""
    word = _TRANSACTION.search(without_quotes(sql, engine))
    return f"`{word[1]}` has no place here, since each call is one transaction" if word else None


def compact(sql: str, engine: Engine) -> str:
    """The same statement, with one space for each run of white space that means nothing more."""

    def replace(match: re.Match[str]) -> str:
        return match[0] + "\n" if match["comment"] else " " if match[0].isspace() else match[0]

    return re.sub(_QUOTED[engine] + r"|\s+", replace, sql, flags=re.DOTALL)


def _as_identifier(match: re.Match[str]) -> str:
    name = match["name"]
    return identifier("sqlite", name[1:-1].replace('""', '"')) if name else match[0]
