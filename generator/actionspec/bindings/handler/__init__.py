"""Actions that the user's Python functions carry out."""

from .binding import HandlerBinding

BINDING = HandlerBinding
