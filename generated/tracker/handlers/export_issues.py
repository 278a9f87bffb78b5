import asyncio

from ..context import CallerContext
from ..database import to_issue
from ..models import ExportIssuesInput

_PAGE = "SELECT * FROM issue WHERE id > ? ORDER BY id LIMIT 200"


async def export_issues(input: ExportIssuesInput, ctx: CallerContext) -> str:
    db = ctx.services.db
    [(total,)] = db.execute("SELECT count(*) FROM issue")
    lines: list[str] = []
    last = 0
    while rows := db.execute(_PAGE, [last]).fetchall():
        lines += [to_issue(row).model_dump_json() + "\n" for row in rows]
        last = rows[-1]["id"]
        await ctx.progress(len(lines), total)
        # sqlite3 never yields, so other calls get their turn between pages.
        await asyncio.sleep(0)
    return "".join(lines)
