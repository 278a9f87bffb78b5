"""The outcomes that are kept for retries and for tasks."""

from ... import jsontext
from ...errors import Effect, ResultTooLarge
from ..calls import Failure, Outcome, Queued, Success, as_failure
from .base import Pool, Share, Store

KEPT_SECONDS = 24 * 3600
OUTCOMES = Pool("outcomes", 256 * 2**20, evicts=True)


async def keep_outcome(store: Store, id: str, outcome: Outcome, owner: str, effect: Effect) -> None:
    """Keep it for a day, unless this owner comes to hold more than any other in a full pool."""
    # Sealing makes a text a third longer.
    limit = store.room_for_one(OUTCOMES) * 3 // 4 - 1024
    about: dict[str, object]
    if isinstance(outcome, Queued):
        about, text = {"task": outcome.task_id}, ""
    else:
        ended = outcome if isinstance(outcome, Success) else as_failure(outcome)
        if (size := len(ended.text.encode())) > limit:
            ended = Failure.of(ResultTooLarge(size, limit, effect))
        about = {"media": ended.media} if isinstance(ended, Success) else {"status": ended.status}
        text = ended.text
    # The id is inside the seal, so that an outcome cannot be moved to another call.
    sealed = store.seal("outcomes").seal_text(f"{jsontext.dumps([id, about])}\n{text}")
    await store.put(f"outcome/{id}", sealed, KEPT_SECONDS, Share(OUTCOMES, owner))


async def kept_outcome(store: Store, id: str) -> Success | Failure | Queued | None:
    """None if there is none yet, or it was evicted, or another deployment kept it."""
    sealed = await store.get(f"outcome/{id}")
    if (opened := sealed and store.seal("outcomes").unseal_text(sealed)) is None:
        return None
    head, _, text = opened.partition("\n")
    kept_for, about = jsontext.loads(head)
    if kept_for != id:
        return None
    if "task" in about:
        return Queued(about["task"])
    if "status" in about:
        return Failure(jsontext.loads(text), about["status"])
    return Success(jsontext.loads(text), text, about["media"])
