from ..context import CallerContext
from ..errors import Unavailable
from ..models import BookInput, Visit


async def book(input: BookInput, ctx: CallerContext) -> Visit:
    visits = ctx.services.visits
    if any(visit.day == input.day for visit in visits.values()):
        raise Unavailable
    visit = Visit(id=len(visits) + 1, day=input.day)
    visits[visit.id] = visit
    return visit


async def needs_approval(input: BookInput, ctx: CallerContext) -> bool:
    return input.people > 1


async def question(input: BookInput, ctx: CallerContext) -> str:
    return f"Book for {input.people} people?"
