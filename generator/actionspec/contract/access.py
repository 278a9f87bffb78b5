"""Who may call an action."""

from ..context import Caller
from ..errors import Forbidden, Unauthenticated
from .model import Action


def access_error(action: Action, caller: Caller | None) -> Unauthenticated | Forbidden | None:
    """The error with which the action's `caller` line refuses this caller, or None."""
    if action.public:
        return None
    if caller is None:
        return Unauthenticated(scopes=action.scopes)
    if not caller.scopes.issuperset(action.scopes):
        return Forbidden("The caller lacks a scope that this action needs.", scopes=action.scopes)
    return None
