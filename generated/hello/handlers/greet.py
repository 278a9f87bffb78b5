from ..context import Context
from ..models import GreetInput, GreetSuccess


async def greet(input: GreetInput, ctx: Context) -> GreetSuccess:
    return GreetSuccess(greeting=f"Hello, {input.name}!")
