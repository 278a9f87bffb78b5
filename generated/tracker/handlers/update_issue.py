import json

from actionspec import MISSING

from ..context import CallerContext
from ..database import read_issue
from ..models import Issue, UpdateIssueInput


async def update_issue(input: UpdateIssueInput, ctx: CallerContext) -> Issue:
    db = ctx.services.db
    # A field that was left out is MISSING and stays as it is; a null assignee is None.
    changes = {
        "title": input.title,
        "priority": input.priority,
        "assignee": input.assignee,
        "labels": MISSING if input.labels is MISSING else json.dumps(input.labels),
    }
    given = {column: value for column, value in changes.items() if value is not MISSING}
    if given:
        columns = ", ".join(f"{column} = :{column}" for column in given)
        db.execute(
            f"UPDATE issue SET {columns} WHERE id = :id",
            {**given, "id": input.id},
        )
    return read_issue(db, input.id)
