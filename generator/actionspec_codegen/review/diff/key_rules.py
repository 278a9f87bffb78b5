"""How the keys of a server, an action or an error are compared."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ...findings import Finding, Rule, Where
from ...quoting import code, value
from ...word_diff import rewording
from ..compare.identity import serialized

M = TypeVar("M", bound=BaseModel)

KEY_CHANGED = Rule("key-changed", "caution")
"""For any key that has no rule, so that no change goes unreported."""

_MAX_VALUE_LENGTH = 500


class Edit(NamedTuple):
    """What to say of a changed key. `cause` and `detail` are those of its finding."""

    wording: str
    cause: Any = None
    detail: str = ""


def value_edit(key: str, was: Any, now: Any) -> Edit:
    """A change from one value to another. Of a mapping, only the parts that differ are shown."""
    if isinstance(was, dict) and isinstance(now, dict):
        names = [name for name in was | now if not same(was.get(name), now.get(name))]
        inner = [
            value_edit(f"{key}.{name}", was.get(name), now.get(name)).wording for name in names
        ]
        wording = "; ".join(inner) or f"{code(key)} changed"
        return Edit(wording, [key, sorted(names)], wording)
    old, new = ("none" if side is None else _shown(side) for side in (was, now))
    return Edit(f"{code(key)} went from {old} to {new}", [key, was, now])


def text_edit(key: str, was: Any, now: Any) -> Edit:
    """A change to text that a model or a person reads."""
    if not all(isinstance(side, str | None) for side in (was, now)):
        return value_edit(key, was, now)
    wording, edits = rewording(was or "", now or "")
    return Edit(f"{code(key)} {wording}", [key, edits])


def same(one: Any, other: Any) -> bool:
    """Whether two values are written alike in JSON. To Python, `1` and `True` are equal."""
    return one == other and serialized(one) == serialized(other)


def _shown(side: Any) -> str:
    return (
        code(side, _MAX_VALUE_LENGTH) if isinstance(side, str) else value(side, _MAX_VALUE_LENGTH)
    )


class When(NamedTuple):
    """A rule for a key, with a test on the old and the new model that says when it applies."""

    rule: Rule
    applies: Callable[[Any, Any], object] = lambda old, new: True
    consequence: str = ""


class _Key(NamedTuple):
    cases: tuple[When, ...]
    where: Where = "action"
    unset: Any = None
    edit: Callable[[str, Any, Any], Edit] = value_edit


class KeyRules(Generic[M]):
    """The rules for the fields of one model of the contract, each by its key in a spec."""

    def __init__(self, model: type[M], *, elsewhere: tuple[str, ...] = ()) -> None:
        """`elsewhere` names the keys that other code compares."""
        aliases = {str(field.alias): name for name, field in model.model_fields.items()}
        self._attributes = {key: name for key, name in aliases.items() if key not in elsewhere}
        self._keys: dict[str, _Key] = {}

    def key(
        self,
        key: str,
        *cases: When | Rule,
        where: Where = "action",
        unset: Any = None,
        edit: Callable[[str, Any, Any], Edit] = value_edit,
    ) -> None:
        """The first case that applies judges a change. `unset` is what a None stands for."""
        whens = tuple(case if isinstance(case, When) else When(case) for case in cases)
        self._keys[key] = _Key(whens, where, unset, edit)

    @property
    def rules(self) -> set[Rule]:
        return {case.rule for key in self._keys.values() for case in key.cases}

    @property
    def without_a_rule(self) -> set[str]:
        return self._attributes.keys() - self._keys.keys()

    def findings(self, old: M, new: M) -> Iterator[Finding]:
        for key, attribute in self._attributes.items():
            sides = [getattr(model, attribute) for model in (old, new)]
            if sides[0] is sides[1]:
                continue
            written = [_as_json(side) for side in sides]
            cases, where, unset, edit = self._keys.get(key, _Key(()))
            was, now = (unset if side is None else side for side in written)
            if same(was, now):
                continue
            rule, _, consequence = next(
                (c for c in cases if c.applies(old, new)), When(KEY_CHANGED)
            )
            wording, cause, detail = edit(key, was, now)
            yield Finding(
                rule,
                where,
                f"{wording}, so {consequence}" if consequence else wording,
                keyword=key,
                facts=[key, *written],
                cause=cause,
                detail=detail,
                keys=(key,),
            )


def _as_json(field: Any) -> Any:
    # A listed tool's text may hold a lone surrogate, which pydantic refuses.
    plain = isinstance(field, str | tuple | dict | list)
    return field if plain else to_jsonable_python(field, by_alias=True)
