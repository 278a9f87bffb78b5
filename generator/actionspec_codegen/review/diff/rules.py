"""The rules of a diff that are not about schemas. Each says how its edit reads, or nothing."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from actionspec.contract import Action, DeclaredError, Scopes, ServerInfo
from actionspec.sampling.cases import canonical
from pydantic.alias_generators import to_snake

from ..finding import Finding, Level, Rule, Where
from ..quoting import code, series, value
from .word_diff import rewording

T = TypeVar("T")

SERVER_ADDED = Rule("server-added", "safe")
SERVER_REMOVED = Rule("server-removed", "breaking")
ACTION_ADDED = Rule("action-added", "safe")
ACTION_REMOVED = Rule("action-removed", "breaking")
PUBLIC_WRITE_ADDED = Rule("public-write-added", "security")
OUTPUT_ADDED = Rule("output-added", "caution")
OUTPUT_REMOVED = Rule("output-removed", "breaking")
ERROR_ADDED = Rule("error-added", "caution")
ERROR_REMOVED = Rule("error-removed", "safe")
ERROR_RENAMED = Rule("error-renamed", "breaking")
ARGUMENT_IGNORED = Rule("argument-ignored", "safe")
ARGUMENT_REFUSED = Rule("argument-no-longer-ignored", "breaking")

_APPROVALS = ("never", "conditional", "always")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_attribute = cache(to_snake)


class _Check(NamedTuple):
    rule: Rule
    key: str
    where: Where
    says: Callable[[Any, Any], str | None]


class Rules(Generic[T]):
    """Rules on the keys of one kind of mapping in a spec."""

    def __init__(self) -> None:
        self.checks: list[_Check] = []

    def on(
        self, key: str, id: str, level: Level, where: Where = "action"
    ) -> Callable[[Callable[[T, T], str | None]], Callable[[T, T], str | None]]:
        def register(says: Callable[[T, T], str | None]) -> Callable[[T, T], str | None]:
            self.checks.append(_Check(Rule(id, level), key, where, says))
            return says

        return register

    def text(self, key: str, id: str, level: Level, where: Where = "action") -> None:
        """A rule on any change to a key."""

        def says(old: T, new: T) -> str | None:
            was, now = _value(old, key), _value(new, key)
            if canonical(was) == canonical(now):
                return None
            if all(isinstance(side, str | None) for side in (was, now)):
                return f"`{key}` {rewording(was or '', now or '').says}"
            return f"`{key}` changed from {value(was)} to {value(now)}"

        self.on(key, id, level, where)(says)

    def findings(self, old: T, new: T) -> list[Finding]:
        return [
            Finding(
                rule, where, message, facts=[key, _value(old, key), _value(new, key)], keys=(key,)
            )
            for rule, key, where, says in self.checks
            if (message := says(old, new))
        ]


def _value(model: Any, key: str) -> Any:
    value = getattr(model, _attribute(key))
    return value.scopes if isinstance(value, Scopes) else value


ACTION: Rules[Action] = Rules()
SERVER: Rules[ServerInfo] = Rules()
ERROR: Rules[DeclaredError] = Rules()


def callers(action: Action) -> str:
    if action.scopes:
        return f"callers with {series(list(map(code, action.scopes)))}"
    return "anyone" if action.public else "any authenticated caller"


@ACTION.on("caller", "action-protected", "breaking", "access")
def _protected(old: Action, new: Action) -> str | None:
    return f"was public, and is now for {callers(new)}" if old.public and not new.public else None


@ACTION.on("caller", "action-made-public", "security", "access")
def _made_public(old: Action, new: Action) -> str | None:
    return f"is now public; it was for {callers(old)}" if new.public and not old.public else None


@ACTION.on("caller", "scope-added", "breaking", "access")
def _scope_added(old: Action, new: Action) -> str | None:
    return (scopes := _scopes_beyond(new, old)) and f"now needs {scopes}"


@ACTION.on("caller", "scope-dropped", "security", "access")
def _scope_dropped(old: Action, new: Action) -> str | None:
    return (scopes := _scopes_beyond(old, new)) and f"no longer needs {scopes}"


def _scopes_beyond(action: Action, other: Action) -> str:
    scopes = [] if other.public else sorted(set(action.scopes) - set(other.scopes))
    return series([f"the scope {code(scope)}" for scope in scopes])


@ACTION.on("approval", "approval-added", "breaking", "access")
def _approval_added(old: Action, new: Action) -> str | None:
    stricter = _APPROVALS.index(new.approval) > _APPROVALS.index(old.approval)
    return _went("approval", old.approval, new.approval) if stricter else None


@ACTION.on("approval", "approval-weakened", "security", "access")
def _approval_weakened(old: Action, new: Action) -> str | None:
    return _approval_added(new, old) and _went("approval", old.approval, new.approval)


@ACTION.on("rateLimit", "rate-limit-weakened", "security", "access")
def _rate_weakened(old: Action, new: Action) -> str | None:
    weaker = _allows_more(new.rate_limit, old.rate_limit)
    return _went("rateLimit", old.rate_limit, new.rate_limit) if weaker else None


@ACTION.on("rateLimit", "rate-limit-tightened", "caution", "access")
def _rate_tightened(old: Action, new: Action) -> str | None:
    tighter = _rate_weakened(new, old) and not _rate_weakened(old, new)
    return _went("rateLimit", old.rate_limit, new.rate_limit) if tighter else None


def _allows_more(rate: str | None, than: str | None) -> bool:
    """In a burst or in the long run: 60/minute allows a burst that 1/second does not."""
    if rate is None or than is None:
        return than is not None
    (count, unit), (other, other_unit) = rate.split("/"), than.split("/")
    return int(count) * math.ceil(_SECONDS[other_unit] / _SECONDS[unit]) > int(other)


@ACTION.on("readOnly", "read-only-changed", "security", "access")
def _read_only(old: Action, new: Action) -> str | None:
    return _flag("readOnly", old.read_only, new.read_only, False)


@ACTION.on("destructive", "destructive-changed", "security", "access")
def _destructive(old: Action, new: Action) -> str | None:
    return _flag("destructive", old.destructive, new.destructive, True)


@ACTION.on("idempotent", "idempotent-withdrawn", "caution")
def _idempotent_withdrawn(old: Action, new: Action) -> str | None:
    withdrawn = old.idempotent and not new.idempotent
    return "is no longer `idempotent`, so a retry may repeat it" if withdrawn else None


@ACTION.on("idempotent", "hint-changed", "safe")
def _idempotent_promised(old: Action, new: Action) -> str | None:
    return _idempotent_withdrawn(new, old) and "is now `idempotent`"


@ACTION.on("openWorld", "hint-changed", "safe")
def _open_world(old: Action, new: Action) -> str | None:
    return _flag("openWorld", old.open_world, new.open_world, True)


@ACTION.on("timeout", "timeout-shortened", "caution")
def _timeout_shortened(old: Action, new: Action) -> str | None:
    shorter = (new.timeout or math.inf) < (old.timeout or math.inf)
    return _went("timeout", old.timeout, new.timeout) if shorter else None


@ACTION.on("timeout", "timeout-lengthened", "safe")
def _timeout_lengthened(old: Action, new: Action) -> str | None:
    return _timeout_shortened(new, old) and _went("timeout", old.timeout, new.timeout)


def _flag(key: str, old: bool | None, new: bool | None, default: bool) -> str | None:
    was, now = (str(default if flag is None else flag).lower() for flag in (old, new))
    return _went(key, was, now) if was != now else None


def _went(key: str, old: object, new: object) -> str:
    was, now = ("none" if side is None else code(str(side)) for side in (old, new))
    return f"`{key}` went from {was} to {now}"


ACTION.text("description", "description-changed", "caution")
for _key in ("title", "deprecated", "icons", "meta"):
    ACTION.text(_key, "hint-changed", "safe")

SERVER.text("name", "server-renamed", "caution")
SERVER.text("extensions", "extensions-changed", "caution")
for _key in ("description", "instructions"):
    SERVER.text(_key, "description-changed", "caution")
for _key in ("title", "websiteUrl", "icons"):
    SERVER.text(_key, "hint-changed", "safe")

ERROR.text("status", "error-status-changed", "caution", "errors")
for _key in ("message", "hint", "suggestedTool", "suggestedArgs"):
    ERROR.text(_key, "error-advice-changed", "caution", "errors")
ERROR.text("description", "hint-changed", "safe", "errors")

RULES = {
    *(SERVER_ADDED, SERVER_REMOVED, ACTION_ADDED, ACTION_REMOVED, PUBLIC_WRITE_ADDED),
    *(OUTPUT_ADDED, OUTPUT_REMOVED, ARGUMENT_IGNORED, ARGUMENT_REFUSED),
    *(ERROR_ADDED, ERROR_REMOVED, ERROR_RENAMED),
    *(check.rule for rules in (ACTION, SERVER, ERROR) for check in rules.checks),
}
