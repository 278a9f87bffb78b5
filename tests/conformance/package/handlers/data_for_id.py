from ..context import Context
from ..models import DataForIdInput, DataForIdSuccess


async def data_for_id(input: DataForIdInput, ctx: Context) -> DataForIdSuccess:
    return DataForIdSuccess(id=input.id, templateTest=True, data=f"Data for ID: {input.id}")
