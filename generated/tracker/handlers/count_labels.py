from ..context import Context
from ..models import CountLabelsInput


async def count_labels(input: CountLabelsInput, ctx: Context) -> dict[str, int]:
    rows = ctx.services.db.execute(
        "SELECT label.value, count(*) FROM issue, json_each(issue.labels) AS label"
        " WHERE state = 'open' GROUP BY 1 ORDER BY 1"
    )
    return dict(rows.fetchall())
