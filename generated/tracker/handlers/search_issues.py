from ..context import Context
from ..database import to_issue
from ..models import SearchIssuesInput, SearchIssuesSuccess


async def search_issues(input: SearchIssuesInput, ctx: Context) -> SearchIssuesSuccess:
    rows = ctx.services.db.execute(
        "SELECT * FROM issue WHERE instr(lower(title), lower(?)) ORDER BY id DESC LIMIT ?",
        [input.text, input.limit],
    )
    return SearchIssuesSuccess(issues=[to_issue(row) for row in rows])
