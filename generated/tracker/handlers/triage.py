from ..context import Context
from ..models import TriageInput


async def triage(input: TriageInput, ctx: Context) -> str:
    rows = ctx.services.db.execute(
        "SELECT id FROM issue WHERE state = 'open' AND assignee IS NULL AND priority = ?"
        " ORDER BY id LIMIT 20",
        [input.priority],
    )
    # Only ids go in. A prompt speaks for the user, and anyone may have written a title.
    ids = ", ".join(str(row["id"]) for row in rows)
    if not ids:
        return f"Tell me that no open issue of {input.priority} priority lacks an assignee."
    return f"Read issues {ids} with get_issue. For each, propose labels and an assignee."
