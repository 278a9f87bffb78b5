from actionspec import Refusal

from ..context import CallerContext
from ..database import read_issue
from ..errors import AlreadyClosed
from ..models import Closing, Duplicate, Fixed, Issue


async def close_issue(input: Closing, ctx: CallerContext) -> Issue:
    db = ctx.services.db
    match input:
        case Fixed():
            resolution = f"Fixed in {input.version}."
        case Duplicate() if input.of == input.id:
            raise Refusal(
                "An issue cannot be a duplicate of itself.",
                hint="Set `of` to the issue that stays open.",
            )
        case Duplicate():
            resolution = f"Duplicate of issue {read_issue(db, input.of).id}."
    # One statement checks and changes, so only one of two processes can close the issue.
    closed = db.execute(
        "UPDATE issue SET state = 'closed', resolution = ? WHERE id = ? AND state = 'open'",
        [resolution, input.id],
    ).rowcount
    issue = read_issue(db, input.id)
    if not closed:
        raise AlreadyClosed(id=input.id)
    return issue


async def needs_approval(input: Closing, ctx: CallerContext) -> bool:
    urgent = ctx.services.db.execute(
        "SELECT 1 FROM issue WHERE id = ? AND priority = 'high' AND state = 'open'",
        [input.id],
    )
    return urgent.fetchone() is not None
