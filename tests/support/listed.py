"""A diff of two lists of tools, with each witness checked by a validator that we do not use."""

import jsonschema

from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.sides import Side
from support.catalogues import judge


def compared(olds, news, accepted=None):
    report = diff([Side("", olds)], [Side("", news)], accepted or {})
    names = {f.facts: f.action for f in report.findings if f.rule.id == "action-renamed"}
    for finding in (finding for finding in report.findings if finding.witness):
        old, new = (
            next(tool for tool in tools if tool["name"] == name)[f"{finding.where}Schema"]
            for tools, name in (
                (olds, names.get(finding.action, finding.action)),
                (news, finding.action),
            )
        )
        accepting, refusing = (old, new) if finding.where == "input" else (new, old)
        assert judge(accepting)(finding.witness.value), finding
        draft = jsonschema.validators.validator_for(
            refusing, default=jsonschema.Draft202012Validator
        )
        assert not draft(refusing).is_valid(finding.witness.value), finding
    return report
