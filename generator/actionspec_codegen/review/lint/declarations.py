"""The lint rules that need a spec or a contract: those on access, secrets and types."""

from collections.abc import Iterator

from actionspec.contract import Contract
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.cases import cases
from actionspec.schema.walk import Schema, descendants, is_secret
from actionspec.spelling import names_a_credential

from ...findings import Finding, Rule
from ...graph import reachable
from ...keywords import Steps
from ...quoting import code
from ...spec import Spec
from ...spec.publish import type_names
from ..compare.exemptions import exempt_only_in
from ..paths import format_path, value_path
from .served import ServedTool, ToolRules, Violation, at

UNUSED_TYPE = Rule("unused-type", "warning")
UNUSED_ERROR = Rule("unused-error", "warning")
SEARCH_HIDES_ACTIONS = Rule("search-hides-actions", "note")
ACTIONS = ToolRules()

_IN_CLEAR = "is named like a credential, but is not secret"
_ADD_SECRET = "Add `secret: true`, or its value shows in questions, audit records and logs"


@ACTIONS.rule(
    "destructive-without-approval",
    "warning",
    "access",
    "Add `approval`, or `destructive: false` if it only adds",
    key="readOnly",
)
def _unapproved(served: ServedTool) -> Violation | None:
    action = served.action
    risky = action and not action.read_only and action.destructive is not False
    unasked = action and action.approval == "never"
    return Violation("may destroy data, and asks no one") if risky and unasked else None


@ACTIONS.rule("approval-never-asks", "warning", "access", "Narrow `unless`", key="approval")
def _never_asks(served: ServedTool) -> Violation | None:
    if not (served.action and served.action.unless):
        return None
    asks = exempt_only_in(served.action.model_copy(update={"approval": "never"}), served.action)
    return None if asks else Violation("asks no one, since every valid call meets its `unless`")


@ACTIONS.rule("public-write", "warning", "access", key="caller")
def _public_write(served: ServedTool) -> Violation | None:
    exposed = served.action and served.action.public and not served.action.read_only
    return Violation("writes, and anyone may call it") if exposed else None


@ACTIONS.rule("credential-not-secret", "warning", "input", _ADD_SECRET)
def _credential_not_secret(served: ServedTool) -> Violation | None:
    return at(_IN_CLEAR, _credentials_in_clear(served.input))


_CREDENTIAL_NOT_SECRET = ACTIONS[-1].rule


def _credentials_in_clear(schema: Schema) -> Iterator[Steps]:
    whole = SchemaNode(schema)
    hidden = [steps for steps, inner in descendants(schema) if is_secret(inner)]
    for steps, inner in descendants(schema):
        if any(steps[: len(above)] == above for above in hidden):
            continue
        for name in filter(names_a_credential, inner.get("properties", ())):
            field = (*steps, "properties", name)
            texts = [c for c in cases((whole.at(*field),)) if c.kind == "string" and not c.listed]
            if any(not any(is_secret(part.schema) for part in case.parts) for case in texts):
                yield field


def of_contract(contract: Contract) -> Iterator[Finding]:
    listed = {name for action in contract.actions.values() for name in action.errors}
    for name in contract.errors:
        if name not in listed:
            message = f"the error {code(name)} is listed by no action"
            yield Finding(UNUSED_ERROR, "errors", message, name, keys=("errors", name))
    for steps in _credentials_in_clear(contract.settings or {}):
        path = format_path(value_path(steps))
        message = f"{code(path)} {_IN_CLEAR}. Add `secret: true`, so that it has no flag"
        yield Finding(_CREDENTIAL_NOT_SECRET, "settings", message, path, keys=("settings", path))
    if contract.server.search:
        message = (
            "a host's rules for single tools see only the search tools, and cannot allow or deny "
            "one action. Protect each with `caller` and `approval`, or serve with `--no-search`"
        )
        yield Finding(SEARCH_HIDES_ACTIONS, "access", message, keys=("server", "search"))


def unused_types(spec: Spec) -> Iterator[Finding]:
    declared = spec.declared
    mentions = {name: type_names(schema) for name, schema in declared.types.items()}
    used = reachable(
        {name for root in declared.roots for name in type_names(root)} | declared.copied, mentions
    )
    for name in declared.types:
        if name not in used and "." not in name and name not in spec.included_types:
            message = f"the type {code(name)} is used by no action and no error"
            yield Finding(UNUSED_TYPE, "action", message, name, keys=("types", name))
