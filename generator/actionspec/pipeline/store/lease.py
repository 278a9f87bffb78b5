"""Leases, which running work renews, so that other processes can tell when it was killed."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ...logs import log
from .base import Store, StoreError

LEASE_SECONDS = 10.0


async def renew(store: Store, id: str) -> None:
    await store.put(f"lease/{id}", "", LEASE_SECONDS)


async def is_held(store: Store, id: str) -> bool:
    return await store.get(f"lease/{id}") is not None


async def give_up(store: Store, id: str) -> None:
    await store.delete(f"lease/{id}")


@contextmanager
def renewing(store: Store, id: str) -> Iterator[None]:
    """Renew the lease until the block ends. The first time is a fifth of a lease from now."""

    async def keep_renewing() -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 5)
            try:
                await renew(store, id)
            except StoreError as error:
                log.warning("cannot tell the store that work is still going on: %s", error)

    task = asyncio.create_task(keep_renewing())
    try:
        yield
    finally:
        task.cancel()
