"""Nothing crosses from one tenant or deployment to another, with `server.tenant` or without it."""

import logging
import random
from collections import Counter

import pytest
from actionspec import Caller
from actionspec.pipeline.calls import Call, Pending, Success

from actionspec_codegen.diagnostics import SpecError
from support.approvals import CAN_RETURN, yes_to
from support.project import Project, spec_of
from support.stores import DURABLE

pytestmark = pytest.mark.anyio

TENANT = 'server: {tenant: "{caller.claims.org}"}\n'
SPEC = """
settings: {stage: {type: string, default: production}}
errors: {Gone: {message: Gone.}}
x-write: &write {description: Writes., caller: authenticated, readOnly: false, success: any}
actions:
  pay: {<<: *write, input: {key: string}, idempotencyKey: key}
  delete: {<<: *write, input: {key: string}, approval: always}
  daily: {<<: *write, rateLimit: 1/day}
  refund:
    <<: *write
    input: {key: string, amounts: list<decimal | null>, note: string}
    idempotencyKey: key
    rateLimit: 1/day
  whose: *write
  visit: {<<: *write, caller: anyone}
"""
WRITE = """
async def {}(input, ctx):
    ctx.services.append(run := [ctx.caller.claims["org"], ctx.caller.id, getattr(input, "key", 0)])
    return [*run, len(ctx.services)]
"""
HANDLERS = {name: WRITE.format(name) for name in ("pay", "delete", "daily", "refund")} | {
    "whose": "async def whose(input, ctx): return ctx.tenant",
    "visit": "async def visit(input, ctx): return 1",
}
PAY = {"key": "a"}


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    specs = {
        "tenant": TENANT + SPEC,
        "no tenant": SPEC,
        "other result": SPEC.replace("success: any", "success: string"),
        "more fields": SPEC.replace(
            "{key: string}", "{key: string, fee: {type: integer, default: 0}}"
        ),
    }
    return {
        name: Project(tmp_path_factory.mktemp("tenants")).build(spec, handlers=HANDLERS)
        for name, spec in specs.items()
    }


def token(org, user="ada", draw=random):
    """A caller as a new token proves it, with the claims that the five providers vary."""
    varying = "exp iat nbf jti sid auth_time aio uti rh xms_ftd session_state origin_jti event_id"
    claims = {name: draw.random() for name in varying.split()}
    return Caller(user, claims=claims | {"org": org, "groups": draw.sample(["a", "b"], 2)})


async def once(project, *call, approval=CAN_RETURN, **options):
    """One call to a server that is started for it."""
    server = project.server(**{"services": []} | options)
    async with server.running():
        return await server.call(Call(*call, approval=approval))


@pytest.mark.parametrize(
    "claims", [{}, *({"org": o} for o in ("", " ", ["a"], {"a": 1}, None, True))]
)
async def test_a_claim_that_names_no_one_tenant_is_forbidden(projects, claims):
    caller = Caller("ada", claims=claims)
    refused = await once(projects["tenant"], "whose", {}, caller)
    assert (refused.tag, "`org`" in refused.text) == ("Forbidden", True)
    assert (await once(projects["tenant"], "visit", {}, caller)).value == 1


async def test_handlers_audit_records_and_log_lines_have_the_tenant(projects, caplog):
    caplog.set_level(logging.INFO)
    records = []
    outcome = await once(projects["tenant"], "whose", {}, token(7), audit=records.append)
    assert (outcome.value, [record["tenant"] for record in records]) == ("7", ["7", "7"])
    assert 'caller="ada" tenant="7" outcome=ok' in caplog.text


async def test_each_tenant_has_its_own_keys_and_rate(projects, tmp_path):
    options = {"store": tmp_path / "store", "services": []}
    for action, arguments in [("pay", PAY), ("daily", {})]:
        for org in ("acme", "beta"):
            assert (await once(projects["tenant"], action, arguments, token(org), **options)).value[
                0
            ] == org
    assert (
        await once(projects["tenant"], "daily", {}, token("acme"), **options)
    ).tag == "RateLimited"


async def test_without_a_tenant_a_key_under_other_claims_is_refused(projects, tmp_path, caplog):
    options = {"store": tmp_path / "store", "services": (runs := [])}
    await once(projects["no tenant"], "pay", PAY, token("acme"), **options)
    refused = await once(projects["no tenant"], "pay", PAY, token("beta"), **options)
    assert (refused.tag, "acme" in refused.text, len(runs)) == ("Refusal", False, 1)
    assert "server.tenant" in caplog.text


@DURABLE
async def test_no_deployment_makes_a_retry_run_again(projects, location):
    options = {"store": location, "services": (runs := [])}
    first = await once(projects["no tenant"], "pay", PAY, token("acme"), **options)
    for arguments in (PAY, PAY | {"fee": 0}):
        assert (
            await once(projects["more fields"], "pay", arguments, token("acme"), **options) == first
        )
    for project, more in [("tenant", {}), ("no tenant", {"settings": {"stage": "staging"}})]:
        refused = await once(projects[project], "pay", PAY, token("acme"), **options, **more)
        assert ("may have taken effect" in refused.text, "acme" in refused.text) == (True, False)
    assert len(runs) == 1


@DURABLE
async def test_a_retry_does_not_run_on_a_release_without_the_tenant(projects, location):
    options = {"store": location, "services": (runs := [])}
    for org in ("acme", "beta"):
        await once(projects["tenant"], "pay", PAY, token(org), **options)
    refused = await once(projects["no tenant"], "pay", PAY, token("acme"), **options)
    assert ("may have taken effect" in refused.text, len(runs)) == (True, 2)


async def test_a_retry_is_told_of_a_success_whose_type_has_changed(projects, tmp_path):
    options = {"store": tmp_path / "store", "services": []}
    await once(projects["no tenant"], "pay", PAY, token("acme"), **options)
    refused = await once(projects["other result"], "pay", PAY, token("acme"), **options)
    assert (refused.tag, "succeeded, so do not repeat it" in refused.text) == ("Refusal", True)


async def test_a_retry_may_spell_a_decimal_otherwise_but_not_a_string(projects, tmp_path):
    async def refund(amount, note="1"):
        arguments = PAY | {"amounts": [amount, None], "note": note}
        options = {"store": tmp_path / "store"}
        return await once(projects["tenant"], "refund", arguments, token("acme"), **options)

    first = await refund("50")
    assert (first.value, await refund("50.00")) == (["acme", "ada", "a", 1], first)
    for other in (await refund("5"), await refund("50.01"), await refund("50", "1.0")):
        assert "other arguments" in other.text


async def test_a_caller_over_its_rate_limit_writes_nothing_to_the_store(projects, monkeypatch):
    def refund(key):
        return server.call(Call("refund", {"key": key, "amounts": [], "note": ""}, token("acme")))

    server = projects["tenant"].server(services=[])
    async with server.running():
        first = await refund("a")
        monkeypatch.setattr(server.store, "swap", None)
        assert ((await refund("b")).tag, await refund("a")) == ("RateLimited", first)


async def test_an_approval_does_not_hold_under_other_settings(projects, tmp_path):
    call, store = (projects["tenant"], "delete", PAY, token("acme")), tmp_path / "store"
    yes = yes_to(await once(*call, store=store))
    staged = await once(*call, store=store, approval=yes, settings={"stage": "staging"})
    assert not isinstance(staged, Success)
    assert (await once(*call, store=store, approval=yes)).value[0] == "acme"


@DURABLE
@pytest.mark.parametrize("kind", ["tenant", "no tenant"])
async def test_no_mix_of_tenants_tokens_retries_and_restarts_repeats_or_crosses(
    projects, location, kind
):
    draw, runs, approvals, seen = random.Random(20), [], [], Counter()
    paid, deleted = {}, []
    for _ in range(12):
        server = projects[kind].server(store=location, services=runs)
        async with server.running():
            for _ in range(25):
                who = draw.choice(["acme", "beta"]), draw.choice(["ada", "bob"])
                caller, key, before = token(*who, draw), str(draw.randrange(8)), len(runs)
                step = draw.choice(["pay", "ask", "answer"]) if approvals else "ask"
                if step == "ask":
                    asked = await server.call(
                        Call("delete", {"key": key}, caller, approval=CAN_RETURN)
                    )
                    assert isinstance(asked, Pending)
                    approvals.append((who, key, yes_to(asked)))
                elif step == "answer":
                    asker, key, yes = approval = draw.choice(approvals[-5:])
                    await server.call(Call("delete", {"key": key}, caller, approval=yes))
                    holds = asker == who and approval not in deleted
                    assert runs[before:] == [[*who, key]] * holds
                    deleted += [approval] * holds
                    seen["approval held" if holds else "approval refused"] += 1
                else:
                    outcome = await server.call(Call("pay", {"key": key}, caller))
                    slot = (*who, key) if kind == "tenant" else (who[1], key)
                    assert runs[before:] == [[*who, key]] * (slot not in paid)
                    org, first = paid.setdefault(slot, (who[0], outcome))
                    assert outcome == first if org == who[0] else outcome.tag == "Refusal"
                    assert not isinstance(outcome, Success) or outcome.value[:3] == [*who, key]
                    seen["replayed" if len(runs) == before else "paid"] += 1
    assert len(seen) == 4, seen


@pytest.mark.parametrize(
    "spec",
    [
        'server: {tenant: "{caller.claims.a}-{caller.claims.b}"}\n' + SPEC,
        'server: {tenant: "{caller.tenant}"}\n' + SPEC,
        SPEC.replace("approval: always", 'approval: always, question: "In {caller.tenant}?"'),
        SPEC.replace("Gone.", '"Not in {caller.tenant}."'),
    ],
)
def test_a_tenant_that_has_no_one_value_is_a_build_error(spec):
    with pytest.raises(SpecError, match="tenant"):
        spec_of(spec)


async def test_a_constant_tenant_fills_its_placeholder(project):
    spec = SPEC.replace("approval: always", 'approval: always, question: "In {caller.tenant}?"')
    project.build("server: {tenant: acme}\n" + spec, handlers=HANDLERS)
    assert (await once(project, "delete", PAY, Caller("ada"))).request.question == "In acme?"
