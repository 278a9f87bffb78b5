from ..context import CallerContext
from ..database import now, read_issue
from ..models import AddCommentInput, Comment


async def add_comment(input: AddCommentInput, ctx: CallerContext) -> Comment:
    db = ctx.services.db
    issue = read_issue(db, input.id)
    comment = Comment(author=ctx.caller.id, text=input.text, created=now())
    db.execute(
        "INSERT INTO comment VALUES (?, ?, ?, ?)",
        [issue.id, comment.author, comment.text, comment.created.isoformat()],
    )
    return comment
