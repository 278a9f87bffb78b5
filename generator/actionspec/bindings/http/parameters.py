"""The named values of a request, each prepared with its style."""

from collections.abc import Collection, Iterable
from typing import Any

from ...contract import placeholders
from ...contract.placeholders import Lookup
from ...contract.upstreams import Parameter, Parameters, Style
from . import styles
from .styles import Escape, Unsendable
from .templates import prepared


class BadValue(Exception):
    """A value cannot be sent. `names` are the placeholders that it was made of."""

    def __init__(self, problem: Unsendable | str, names: Iterable[str]) -> None:
        super().__init__(str(problem))
        self.names = list(names)


class ParameterTemplate:
    """One named value of a request: how it is filled, and how it is written."""

    def __init__(self, name: str, written: str | Parameter, default_style: Style) -> None:
        parameter = Parameter(value=written) if isinstance(written, str) else written
        self.name = name
        self.fill = prepared(parameter.value, nested=True)
        self.style = parameter.style or default_style
        self.explode = self.style == "form" if parameter.explode is None else parameter.explode
        self.states_style = parameter.style is not None or parameter.explode is not None
        self.filename = prepared(parameter.filename)
        self.content_type = prepared(parameter.content_type)
        self.file_details = list(placeholders.names([parameter.filename, parameter.content_type]))
        self.names = list(placeholders.names(parameter.value))
        value = parameter.value
        self.sole_name = placeholders.sole_placeholder(value) if isinstance(value, str) else None

    def joined(self, value: Any, escape: Escape) -> str:
        return styles.joined(self.name, value, self.style, self.explode, escape)

    def pairs(
        self, value: Any, escape: Escape, taken: Collection[str], style: Style | None = None
    ) -> list[tuple[str, str]]:
        """`taken` names the request's other values, which an object's keys must not replace."""
        style = style or self.style
        try:
            if isinstance(value, dict):
                self._check_keys(value, style, taken)
            return styles.pairs(self.name, value, style, self.explode, escape)
        except Unsendable as problem:
            raise BadValue(problem, self.names) from None

    def _check_keys(self, value: dict[str, Any], style: Style, taken: Collection[str]) -> None:
        if style == "deepObject":
            names = {name for name, _ in styles.pairs(self.name, value, style, True, str)}
        elif self.explode and style != "json":
            # Many servers read `org[]` as `org`, and some ignore case.
            names = {name for key in value for name in (key, key.partition("[")[0])}
        else:
            return
        given = {name.lower() for name in names}
        for name in taken:
            if name != self.name and name.lower() in given:
                raise Unsendable(f"cannot set `{name}`, which has its own place in the request")


def check_claims(claims: Iterable[str], lookup: Lookup) -> None:
    """Raises BadValue for an empty claim, which an upstream would take for no filter at all."""
    for name in (f"caller.claims.{claim}" for claim in claims):
        value = lookup(name)
        if value == {} or all(item in ("", None) for item in as_items(value)):
            raise BadValue("is empty", [name])


def as_items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parameter_templates(parameters: Parameters, default_style: Style) -> list[ParameterTemplate]:
    return [ParameterTemplate(name, written, default_style) for name, written in parameters.items()]
