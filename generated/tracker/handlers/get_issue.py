from ..context import Context
from ..database import read_issue
from ..models import Comment, GetIssueInput, GetIssueSuccess


async def get_issue(input: GetIssueInput, ctx: Context) -> GetIssueSuccess:
    db = ctx.services.db
    rows = db.execute(
        "SELECT author, text, created FROM comment WHERE issue = ? ORDER BY rowid",
        [input.id],
    )
    comments = [Comment(**row) for row in rows]
    return GetIssueSuccess(issue=read_issue(db, input.id), comments=comments)
