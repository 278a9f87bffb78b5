"""What `diff` and `lint` say of statements and databases."""

import pytest

from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.lint import lint
from actionspec_codegen.review.sides import of_spec
from support.project import spec_of

SPEC = """\
server: {tenant: "{caller.claims.org}"}
settings: {url: {type: string, secret: true}, schema: {type: string, default: public}}
databases:
  shop: {engine: postgres, url: "{settings.url}", set: {search_path: "{settings.schema}"}}
actions:
  move:
    description: Move.
    caller: authenticated
    readOnly: false
    approval: always
    success: integer
    sql:
      query:
        - SELECT 1 FROM owners WHERE org = {caller.tenant} AND name = 'a b'
        - UPDATE totals SET n = n + 1
      result: "{count}"
"""
GUARD = "SELECT 1 FROM owners WHERE org = {caller.tenant} AND name = 'a b'"


def side(old="", new=""):
    assert old in SPEC
    return [of_spec(spec_of(SPEC.replace(old, new)))]


@pytest.mark.parametrize(
    ("old", "new", "rule", "says"),
    [
        ("n + 1", "n + 2", "statement-changed", "[-`1`-] {+`2`+}"),
        (
            "org = {caller.tenant} AND ",
            "",
            "caller-placeholder-changed",
            "no longer uses `{caller.tenant}`",
        ),
        ("WHERE org", "-- WHERE org", "caller-placeholder-changed", "no longer uses"),
        (" AND name", " OR name", "caller-placeholder-changed", "[-`AND`-] {+`OR`+}"),
        ("'a b'", "'a  b'", "caller-placeholder-changed", "spacing"),
        (
            GUARD,
            f'{{query: "{GUARD}", optional: true}}',
            "caller-placeholder-changed",
            "(optional)",
        ),
        ('"{settings.url}"', "postgresql://db/other", "destination-changed", "databases.shop.url"),
        ("search_path", "role", "credentials-changed", "databases.shop.set"),
        ("default: public", "default: other", "destination-changed", "settings.schema.default"),
        ('"{count}"', '"{count}"\n      maxRows: 5', "statement-changed", "sql.maxRows"),
        ('"{count}"', '"{row}"', "answer-mapping-changed", "sql.result"),
    ],
)
def test_a_change_is_reported_by_its_rule(old, new, rule, says):
    findings = diff(side(), side(old, new), {}).findings
    assert any(f.rule.id == rule and says in f.message and f.place for f in findings), findings
    assert ("security" in {f.rule.level for f in findings}) == (rule[:3] not in ("sta", "ans"))


def test_laying_a_statement_out_anew_is_no_change():
    assert diff(side(), side(" WHERE org", "\n           WHERE  org"), {}).findings == []


def test_a_database_that_comes_is_security_and_one_that_goes_is_safe():
    more = (
        SPEC.replace("actions:", "  logs: {engine: sqlite, url: logs.db}\nactions:")
        + "      database: shop\n"
    )
    both = [of_spec(spec_of(more))]
    assert [f.rule for f in diff(side(), both, {}).findings] == [("database-added", "security")]
    assert [f.rule for f in diff(both, side(), {}).findings] == [("database-removed", "safe")]


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("", "", ["tenant-unused"]),
        ("n + 1", "n + 1 WHERE org = {caller.claims.org}", []),
        ("search_path:", 'app.org: "{caller.tenant}", search_path:', []),
        ('tenant: "{caller.claims.org}"', "tenant: acme", []),
        ("n + 1", "n + 1 WHERE org = '{caller.tenant}'", ["faulty-statement", "tenant-unused"]),
        (", secret: true", "", ["database-url-not-secret", "tenant-unused"]),
    ],
)
def test_lint_names_a_statement_that_forgets_the_tenant_or_cannot_work(old, new, rules):
    assert sorted(finding.rule.id for finding in lint(side(old, new)).failing) == rules
