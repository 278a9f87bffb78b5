from ..context import CallerContext
from ..errors import NoBook
from ..models import Book, Change, ChangeLend, ChangeRename


def change_book(input: Change, ctx: CallerContext) -> Book:
    if (book := ctx.services.books.get(input.id)) is None:
        raise NoBook(id=input.id)
    match input:
        case ChangeRename(title=title):
            return book.model_copy(update={"title": title})
        case ChangeLend(until=until):
            return book.model_copy(update={"due": until})


async def needs_approval(input: Change, ctx: CallerContext) -> bool:
    return isinstance(input, ChangeRename)
