from actionspec import MISSING

from ..context import CallerContext
from ..errors import SoldOut
from ..models import BuyInput, Item, ItemState


async def buy(input: BuyInput, ctx: CallerContext) -> Item:
    if input.count > 1:
        raise SoldOut(name=input.name)
    state: ItemState = "new" if input.from_ is MISSING else "used"
    return Item(name=f"{input.name} for {ctx.caller.id}", state=state)


async def needs_approval(input: BuyInput, ctx: CallerContext) -> bool:
    return False
