from ..context import CallerContext
from ..errors import IssueNotFound
from ..models import DeleteIssueInput


async def delete_issue(input: DeleteIssueInput, ctx: CallerContext) -> None:
    deleted = ctx.services.db.execute("DELETE FROM issue WHERE id = ?", [input.id])
    if not deleted.rowcount:
        raise IssueNotFound(id=input.id)
