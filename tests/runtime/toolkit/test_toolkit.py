import asyncio
import json
from dataclasses import replace

import pytest
from actionspec import ApprovalDenied, Caller, InvalidInput, Refusal
from actionspec.toolkit import Toolkit
from actionspec.toolkit.pydantic_ai import ActionToolset
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

pytestmark = pytest.mark.anyio

ADMIN = Caller("ada", ["issues:write", "issues:admin"])


async def test_a_result_is_typed_and_a_failure_is_returned(shop):
    async with Toolkit(shop.server()) as tools:
        found, missing = await tools.call("get", {"id": 1}), await tools.call("get", '{"id": 2}')
        broken, unknown = await tools.call("get", '{"id": '), await tools.call("gte", {})
    assert (found.ok, found.value.placed.year, json.loads(found.json)["id"]) == (True, 2026, 1)
    assert (missing.ok, type(missing.error).__name__, missing.error.id) == (False, "NoOrder", 2)
    assert (type(broken.error), type(unknown.error)) == (InvalidInput, Refusal)
    assert "JSON" in broken.error.issues[0]["message"]


@pytest.mark.parametrize(
    ("action", "sent", "received"),
    [
        ("echo", {"pageSize": None, "name": None}, {"name": None}),
        ("echo", {"name": {"_omit": True}, "where": {"_json": '{"x": 1}'}}, {"where": {"x": 1}}),
        (
            "pay",
            {"by": "card", "number": "4", "save": None, "change": None},
            {"by": "card", "number": "4"},
        ),
        ("pay", {"by": "cash", "number": None, "change": None}, {"by": "cash", "change": None}),
    ],
)
async def test_null_is_absent_only_where_it_cannot_be_a_value(shop, action, sent, received):
    async with Toolkit(shop.server()) as tools:
        assert json.loads((await tools.call(action, sent)).json) == received


@pytest.mark.parametrize("text", ['{"\\ud800": 1}', '"\\ud800"', "NaN", "1e999", "[" * 900, 5])
async def test_broken_json_text_inside_a_union_is_returned_as_invalid(shop, text):
    async with Toolkit(shop.server()) as tools:
        result = await tools.call("pay", {"by": {"_json": text}, "change": {"_json": text}})
    assert type(result.error) is InvalidInput


async def test_the_caller_is_checked_before_the_arguments_are_read(shop):
    async with Toolkit(shop.server()) as tools:
        assert json.loads((await tools.call("ship", "{")).json)["_tag"] == "Unauthenticated"


async def test_an_answer_runs_the_call_that_was_sent_and_no_edit_of_it(project):
    spec = """
    types:
      Exact: {fields: {x: integer, y: integer}}
      Loose: {fields: {x: integer, y: {type: integer, default: 0}}}
    actions:
      act:
        {description: D., caller: anyone, readOnly: true, approval: always,
         input: {at: Exact | Loose}, success: string}
    """
    project.build(spec, handlers={"act": "def act(input, ctx): return type(input.at).__name__"})
    async with Toolkit(project.server()) as tools:
        asked = (await tools.call("act", {"at": {"x": 1}})).approval
        edited = replace(asked, arguments={"at": {"x": 2, "y": 0}})
        assert type((await tools.answer(edited, True)).error) is ApprovalDenied
        assert asked.arguments == {"at": {"x": 1, "y": 0}}
        assert (await tools.answer(asked, True)).value == "Loose"


async def test_concurrent_callers_do_not_mix(shop):
    names = [f"user{n}" for n in range(50)]
    async with Toolkit(shop.server()) as tools:
        results = await asyncio.gather(
            *(tools.call("ship", "", caller=Caller(n, ["ship"])) for n in names)
        )
    assert [result.value for result in results] == names


async def test_a_stricter_rule_belongs_to_one_agent_and_cannot_loosen(tracker):
    careful = Toolkit(tracker, needs_approval=lambda name, action, input: not action.read_only)
    lax = Toolkit(tracker, needs_approval=lambda *_: False)
    async with Toolkit(careful, actions=["create_issue"]) as subset, lax:
        assert list(subset.actions) == ["create_issue"]
        waiting = (await subset.call("create_issue", {"title": "A"}, caller=ADMIN)).approval
        assert waiting.arguments == {"title": "A", "priority": "normal", "labels": []}
        assert not (await subset.answer(waiting, True, caller=Caller("eve", ADMIN.scopes))).ok
        assert (await subset.answer(waiting, True, caller=ADMIN)).value.id == 1
        assert not (await subset.answer(waiting, True, caller=ADMIN)).ok
        assert (await lax.call("create_issue", {"title": "B"}, caller=ADMIN)).value.id == 2
        assert (await lax.call("delete_issue", {"id": 1}, caller=ADMIN)).approval


async def test_toolkits_of_several_servers_merge_unless_a_name_repeats(shop, tracker):
    async with Toolkit(
        Toolkit(shop.server(), actions=["word"]), Toolkit(tracker, read_only=True)
    ) as tools:
        assert list(tools.actions) == [
            "word",
            "count_labels",
            "export_issues",
            "get_issue",
            "search_issues",
        ]
        assert [(await tools.call(name, {})).value for name in ("word", "count_labels")] == [
            "42",
            {},
        ]
    with pytest.raises(ValueError, match="two tools are named `add_comment`"):
        Toolkit(tracker, tracker)


@pytest.mark.parametrize("approved", [True, False])
async def test_a_pydantic_ai_agent_goes_through_an_approval(tracker, approved):
    script = [
        ("create_issue", {"title": "Spam"}),
        ("delete_issue", {"id": 1}),
        ("get_issue", {"id": 1}),
    ]

    def model(messages, info):
        returns = [
            p for message in messages for p in message.parts if isinstance(p, ToolReturnPart)
        ]
        if len(returns) < len(script):
            return ModelResponse([ToolCallPart(*script[len(returns)])])
        return ModelResponse([TextPart(str(returns[-1].content))])

    toolset = ActionToolset(Toolkit(tracker), caller=lambda ctx: ctx.deps)
    agent = Agent(FunctionModel(model), toolsets=[toolset], output_type=[str, DeferredToolRequests])
    async with agent:
        first = await agent.run("Clean up.", deps=ADMIN)
        [waiting] = first.output.approvals
        assert '"id": 1' in first.output.metadata[waiting.tool_call_id]["message"]
        answers = DeferredToolResults(approvals={waiting.tool_call_id: approved})
        second = await agent.run(
            message_history=first.all_messages(), deferred_tool_results=answers, deps=ADMIN
        )
    assert json.loads(second.output).get("_tag") == ("IssueNotFound" if approved else None)


async def test_a_call_that_pydantic_ai_resumes_counts_once_toward_a_rate_limit(project):
    action = (
        "{description: D., caller: anyone, readOnly: false, approval: always, rateLimit: 1/day}"
    )
    project.build(
        f"actions: {{wipe: {action}}}", handlers={"wipe": "async def wipe(input, ctx): pass"}
    )

    def model(messages, info):
        if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
            return ModelResponse([TextPart(str(last.content))])
        return ModelResponse([ToolCallPart("wipe", {})])

    async def approved_run():
        asked = await agent.run("Wipe it.")
        answers = DeferredToolResults(approvals={asked.output.approvals[0].tool_call_id: True})
        resumed = await agent.run(
            message_history=asked.all_messages(), deferred_tool_results=answers
        )
        return json.loads(resumed.output)

    toolset = ActionToolset(Toolkit(project.server()))
    agent = Agent(FunctionModel(model), toolsets=[toolset], output_type=[str, DeferredToolRequests])
    async with agent:
        assert await approved_run() is None
        assert (await approved_run())["_tag"] == "RateLimited"


async def test_a_question_that_a_framework_keeps_cannot_be_answered_here(shop):
    async with Toolkit(shop.server()) as tools:
        waiting = await tools.call("cancel", {"id": 1}, caller=ADMIN, approved=False)
        answered = await tools.answer(waiting.approval, True, caller=ADMIN)
    assert type(answered.error) is ApprovalDenied
