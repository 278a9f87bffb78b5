"""The runtime that generated servers import. These names are what handlers and hooks need."""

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
    Unimplemented,
    UpstreamFailed,
)
from .models import MISSING, Audio, File, Image, Model, Number, OpenModel, Plain
from .pipeline.audit import AuditRecord
from .pipeline.bindings import Hooks
from .pipeline.calls import ApprovalRequest
from .pipeline.server import Server
from .pipeline.wiring import Wiring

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
    "Unimplemented",
    "UpstreamFailed",
    "Wiring",
]
