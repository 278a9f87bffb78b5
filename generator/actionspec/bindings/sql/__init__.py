"""The `sql` binding: an action that is a transaction on PostgreSQL or SQLite.

`action` runs one, through the `driver` interface that `postgres` and `sqlite` implement. `rows`
turns rows into JSON, `paging` wraps a query, and `verify` compares statements with the contract.
"""

from .binding import SqlBinding as BINDING

__all__ = ["BINDING"]
