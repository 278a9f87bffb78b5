"""The rules of a diff for every key of a server, an action and an error but their schemas."""

import math
from collections.abc import Iterator

from actionspec.contract import Action, Contract, DeclaredError, ServerInfo
from actionspec.contract.rates import parse_rate

from ...bindings import KEYED, SECTIONS
from ...findings import Finding, Rule
from ...quoting import code, series
from .key_rules import KEY_CHANGED, KeyRules, When, text_edit

SERVER_ADDED = Rule("server-added", "safe")
SERVER_REMOVED = Rule("server-removed", "breaking")
PACKAGE_RENAMED = Rule("package-renamed", "breaking")
ACTION_ADDED = Rule("action-added", "safe")
WRITE_ADDED = Rule("write-added", "caution")
PUBLIC_WRITE_ADDED = Rule("public-write-added", "security")
ACTION_REMOVED = Rule("action-removed", "breaking")
ACTION_RENAMED = Rule("action-renamed", "breaking")
ACTION_ALIASED = Rule("action-renamed-with-alias", "safe")
ALIAS_ADDED = Rule("alias-added", "safe")
ALIAS_REMOVED = Rule("alias-removed", "breaking")
OUTPUT_ADDED = Rule("output-added", "caution")
OUTPUT_REMOVED = Rule("output-removed", "breaking")
INPUT_ROOT_CHANGED = Rule("input-root-changed", "caution")
ERROR_ADDED = Rule("error-added", "caution")
ERROR_REMOVED = Rule("error-removed", "safe")
ERROR_RENAMED = Rule("error-renamed", "breaking")
ARGUMENT_IGNORED = Rule("argument-ignored", "safe")
ARGUMENT_REFUSED = Rule("argument-no-longer-ignored", "breaking")
ACTION_PROTECTED = Rule("action-protected", "breaking")
ACTION_MADE_PUBLIC = Rule("action-made-public", "security")
SCOPE_ADDED = Rule("scope-added", "breaking")
SCOPE_DROPPED = Rule("scope-dropped", "security")
APPROVAL_ADDED = Rule("approval-added", "breaking")
APPROVAL_WEAKENED = Rule("approval-weakened", "security")
APPROVER_ADDED = Rule("approver-added", "breaking")
APPROVER_WEAKENED = Rule("approver-weakened", "security")
SECRET_ADDED = Rule("secret-added", "safe")
SECRET_DROPPED = Rule("secret-dropped", "security")
DESCRIPTION_CHANGED = Rule("description-changed", "caution")
TEXT_ADDED = Rule("text-added", "safe")
HINT_CHANGED = Rule("hint-changed", "safe")
UNDECIDED = Rule("undecided", "caution")

_MORE_CAREFUL = Rule("hint-more-careful", "caution")
_SURFACE_REMOVED = Rule("surface-removed", "breaking")
_SURFACE_ADDED = Rule("surface-added", "safe")

CONTRACT = KeyRules(
    Contract, elsewhere=("format", "server", "settings", "errors", "actions", *SECTIONS)
)
SERVER = KeyRules(ServerInfo, elsewhere=("version", "ignoreArguments"))
ACTION = KeyRules(
    Action, elsewhere=("aliases", "caller", "approval", "errors", "input", "output", *KEYED)
)
ERROR = KeyRules(DeclaredError, elsewhere=("fields",))


def callers(action: Action) -> str:
    if action.scopes:
        return f"callers with {series(list(map(code, action.scopes)))}"
    return "anyone" if action.public else "any authenticated caller"


def caller_changes(old: Action, new: Action) -> Iterator[Finding]:
    def finding(rule: Rule, message: str) -> Finding:
        facts = ["caller", old.scopes or old.caller, new.scopes or new.caller]
        return Finding(rule, "access", message, facts=facts, keys=("caller",))

    if old.public and not new.public:
        yield finding(ACTION_PROTECTED, f"was public, and is now for {callers(new)}")
    elif new.public and not old.public:
        yield finding(ACTION_MADE_PUBLIC, f"is now public; it was for {callers(old)}")
    else:
        for rule, verb, scopes in (
            (SCOPE_ADDED, "now needs", set(new.scopes) - set(old.scopes)),
            (SCOPE_DROPPED, "no longer needs", set(old.scopes) - set(new.scopes)),
        ):
            if named := [f"the scope {code(scope)}" for scope in sorted(scopes)]:
                yield finding(rule, f"{verb} {series(named, limit=len(named))}")


def _allows_more(rate: str | None, than: str | None) -> bool:
    """Whether more calls get through, even if only in a burst, as with 60/minute for 1/second."""
    if rate is None or than is None:
        return than is not None
    one, other = parse_rate(rate), parse_rate(than)
    return one.calls * math.ceil(other.seconds / one.seconds) > other.calls


def _lowered(was: float | None, now: float | None) -> bool:
    return (now or math.inf) < (was or math.inf)


ACTION.key("question", Rule("question-changed", "security"), where="access", edit=text_edit)
ACTION.key(
    "idempotencyKey",
    When(
        Rule("idempotency-key-dropped", "security"),
        lambda old, new: old.idempotency_key,
        "a retry with the old key may run twice",
    ),
    Rule("idempotency-key-added", "caution"),
    where="access",
)
ACTION.key(
    "rateLimit",
    When(
        Rule("rate-limit-weakened", "security"),
        lambda old, new: _allows_more(new.rate_limit, old.rate_limit),
    ),
    Rule("rate-limit-tightened", "caution"),
    where="access",
)
ACTION.key(
    "readOnly",
    When(Rule("read-only-changed", "security"), lambda old, new: new.read_only or new.public),
    _MORE_CAREFUL,
    where="access",
)
ACTION.key(
    "destructive",
    # MCP gives this hint no meaning on a read-only tool.
    When(HINT_CHANGED, lambda old, new: new.read_only),
    When(Rule("destructive-changed", "security"), lambda old, new: new.destructive is False),
    _MORE_CAREFUL,
    where="access",
    unset=True,
)
ACTION.key(
    "idempotent",
    When(
        Rule("idempotent-withdrawn", "caution"),
        lambda old, new: old.idempotent,
        "a retry may repeat it",
    ),
    HINT_CHANGED,
    unset=False,
)
ACTION.key(
    "openWorld",
    When(Rule("open-world-added", "caution"), lambda old, new: old.open_world is False),
    HINT_CHANGED,
    unset=True,
)
ACTION.key(
    "timeout",
    When(Rule("timeout-shortened", "caution"), lambda old, new: _lowered(old.timeout, new.timeout)),
    Rule("timeout-lengthened", "safe"),
)
ACTION.key(
    "overflow",
    When(
        Rule("overflow-changed", "caution"),
        lambda old, new: new.overflow,
        "a caller may get only a part of a text",
    ),
    When(Rule("overflow-changed", "caution"), consequence="a long text is refused"),
)
ACTION.key("tool", When(_SURFACE_REMOVED, lambda old, new: old.tool), _SURFACE_ADDED)
ACTION.key("resource", When(_SURFACE_REMOVED, lambda old, new: old.resource), _SURFACE_ADDED)
ACTION.key("prompt", When(_SURFACE_REMOVED, lambda old, new: old.prompt), _SURFACE_ADDED)
ACTION.key(
    "task",
    When(
        Rule("task-required", "breaking"),
        lambda old, new: new.task == "required",
        "a client without tasks is refused",
    ),
    Rule("task-changed", "caution"),
)
ACTION.key(
    "deprecated",
    When(DESCRIPTION_CHANGED, lambda old, new: isinstance(new.deprecated, str)),
    HINT_CHANGED,
    edit=text_edit,
)
ACTION.key("meta", HINT_CHANGED)

SERVER.key(
    "name",
    When(
        Rule("server-renamed", "caution"),
        consequence="any idempotency keys, approvals and tasks stay with the old name",
    ),
)
SERVER.key("instructions", DESCRIPTION_CHANGED, edit=text_edit)
SERVER.key("websiteUrl", HINT_CHANGED)
SERVER.key("extensions", Rule("extensions-changed", "caution"))
SERVER.key(
    "tenant",
    When(
        Rule("tenant-added", "breaking"),
        lambda old, new: old.tenant is None and "{caller.claims." in new.tenant,
        "a caller without that claim is refused",
    ),
    When(Rule("tenant-named", "safe"), lambda old, new: old.tenant is None),
    When(Rule("tenant-changed", "security"), consequence="callers are kept apart in another way"),
    where="access",
)
SERVER.key(
    "listTools",
    When(
        Rule("tools-revealed", "security"),
        lambda old, new: new.list_tools == "all",
        "every caller sees every action",
    ),
    Rule("tools-hidden", "caution"),
    where="access",
)
SERVER.key(
    "repairArguments",
    When(Rule("repair-withdrawn", "breaking"), lambda old, new: old.repair_arguments),
    Rule("repair-added", "safe"),
)
SERVER.key(
    "search",
    When(
        Rule("search-added", "security"),
        lambda old, new: new.search,
        "a host's rules for single tools no longer apply",
    ),
    When(Rule("search-removed", "breaking"), consequence="the search tools are gone"),
)

for _rules in (ACTION, SERVER):
    _rules.key("description", DESCRIPTION_CHANGED, edit=text_edit)
    _rules.key("title", HINT_CHANGED, edit=text_edit)
    _rules.key("icons", HINT_CHANGED)
    _rules.key(
        "maxResultBytes",
        When(
            Rule("result-limit-lowered", "caution"),
            lambda old, new: _lowered(old.max_result_bytes, new.max_result_bytes),
        ),
        Rule("result-limit-raised", "safe"),
    )

ERROR.key("status", Rule("error-status-changed", "caution"), where="errors")
ERROR.key("description", HINT_CHANGED, where="errors", edit=text_edit)
for _key in ("message", "hint", "suggestedTool", "suggestedArgs"):
    ERROR.key(_key, Rule("error-advice-changed", "caution"), where="errors", edit=text_edit)

RULES = {
    *(rule for rule in list(globals().values()) if isinstance(rule, Rule)),
    *(KEY_CHANGED, *SERVER.rules, *ACTION.rules, *ERROR.rules),
}
