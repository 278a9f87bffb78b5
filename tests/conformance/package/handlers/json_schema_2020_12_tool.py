from ..context import Context


async def json_schema_2020_12_tool(input: object, ctx: Context) -> None:
    """The suite reads only this action's schema."""
