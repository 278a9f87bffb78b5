from actionspec import MISSING

from ..context import CallerContext
from ..models import Change, ChangeMove, Visit


def change(input: Change, ctx: CallerContext) -> Visit:
    visit = ctx.services.visits[input.id]
    if isinstance(input, ChangeMove):
        return Visit(id=visit.id, day=input.day, note=visit.note)
    note = visit.note if input.note is MISSING else input.note
    return Visit(id=visit.id, day=visit.day, note=note)
