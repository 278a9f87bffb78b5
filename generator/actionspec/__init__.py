"""The runtime that generated servers import. These names are what handlers and hooks need."""

from .context import Caller, CallerContext, ClientInfo, Context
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
from .models import MISSING, Audio, Image, Model, Number, OpenModel
from .pipeline.calls import ApprovalRequest
from .pipeline.server import Server
from .pipeline.wiring import Hooks, Wiring

__all__ = [
    "MISSING",
    "ActionError",
    "ApprovalDenied",
    "ApprovalRequest",
    "ApprovalRequired",
    "Audio",
    "Caller",
    "CallerContext",
    "ClientInfo",
    "Context",
    "Forbidden",
    "Hooks",
    "Image",
    "InternalError",
    "InvalidInput",
    "Model",
    "Number",
    "OpenModel",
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
