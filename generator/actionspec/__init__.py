"""The runtime that generated servers import. These names are what handlers and hooks need."""

from importlib import import_module
from typing import TYPE_CHECKING

from .context import ActionCall, Caller, CallerContext, ClientInfo, Context, Proceed
from .errors import (
    ActionError,
    ApprovalDenied,
    ApprovalRequired,
    Forbidden,
    InternalError,
    InvalidInput,
    RateLimited,
    Refusal,
    ResultTooLarge,
    StillRunning,
    Timeout,
    Unauthenticated,
    Unavailable,
    Unimplemented,
    UpstreamFailed,
)
from .hooks import Hooks
from .models import MISSING, Audio, File, Image, Missing, Model, Number, OpenModel, Plain

if TYPE_CHECKING:
    from .pipeline.audit import AuditRecord
    from .pipeline.calls import ApprovalRequest
    from .pipeline.server import Server
    from .pipeline.wiring import Wiring
else:
    # `codegen` and the typed client import this package too, and need no pipeline.
    _IN_PIPELINE = {
        "ApprovalRequest": "calls",
        "AuditRecord": "audit",
        "Server": "server",
        "Wiring": "wiring",
    }

    def __getattr__(name: str) -> object:
        if name not in _IN_PIPELINE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".pipeline.{_IN_PIPELINE[name]}", __name__), name)


__all__ = [
    "MISSING",
    "ActionCall",
    "ActionError",
    "ApprovalDenied",
    "ApprovalRequest",
    "ApprovalRequired",
    "Audio",
    "AuditRecord",
    "Caller",
    "CallerContext",
    "ClientInfo",
    "Context",
    "File",
    "Forbidden",
    "Hooks",
    "Image",
    "InternalError",
    "InvalidInput",
    "Missing",
    "Model",
    "Number",
    "OpenModel",
    "Plain",
    "Proceed",
    "RateLimited",
    "Refusal",
    "ResultTooLarge",
    "Server",
    "StillRunning",
    "Timeout",
    "Unauthenticated",
    "Unavailable",
    "Unimplemented",
    "UpstreamFailed",
    "Wiring",
]
