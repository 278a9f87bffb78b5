from ..context import CallerContext
from ..database import read_issue
from ..errors import IssueNotFound
from ..models import DeleteIssueInput


async def delete_issue(input: DeleteIssueInput, ctx: CallerContext) -> None:
    deleted = ctx.services.db.execute("DELETE FROM issue WHERE id = ?", [input.id])
    if not deleted.rowcount:
        raise IssueNotFound(id=input.id)


async def question(input: DeleteIssueInput, ctx: CallerContext) -> str:
    issue = read_issue(ctx.services.db, input.id)
    return f'Delete issue {issue.id}, "{issue.title}", and its comments?'
