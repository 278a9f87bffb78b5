"""The two round trips of an approval on the newest revision, taken one at a time."""

from actionspec import Caller
from actionspec.pipeline.calls import Approval, ApprovalAnswer

ADA = Caller("ada", claims={"org": "acme"})
CAN_RETURN = Approval(can_return=True)
YES = {"approval": {"action": "accept", "content": {"approve": True}}}


async def ask(host, action, arguments):
    return (await host.request("tools/call", {"name": action, "arguments": arguments})).result


async def retry(host, action, arguments, asked, answers=YES):
    """The tag of the error, or "ok"."""
    state = {"requestState": asked["requestState"], "inputResponses": answers}
    reply = await host.request("tools/call", {"name": action, "arguments": arguments, **state})
    return "ok" if reply.ok else reply.error["_tag"]


def yes_to(pending):
    """The `Call.approval` that answers a question which the pipeline returned."""
    return Approval(answer=ApprovalAnswer(pending.request.token, True))
