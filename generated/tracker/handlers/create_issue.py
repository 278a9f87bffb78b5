import json

from ..context import CallerContext
from ..database import now, to_issue
from ..models import CreateIssueInput, Issue


async def create_issue(input: CreateIssueInput, ctx: CallerContext) -> Issue:
    [row] = ctx.services.db.execute(
        "INSERT INTO issue (title, priority, labels, created) VALUES (?, ?, ?, ?) RETURNING *",
        [input.title, input.priority, json.dumps(input.labels), now().isoformat()],
    )
    return to_issue(row)
