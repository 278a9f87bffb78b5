"""What generated types are made of. They hold values; the schema alone decides what is valid."""

from .annotations import Number, Plain, wire_fields
from .base import Model, OpenModel
from .media import MEDIA_CLASSES, Audio, File, Image, media_kinds
from .missing import MISSING, Missing

__all__ = [
    "MEDIA_CLASSES",
    "MISSING",
    "Audio",
    "File",
    "Image",
    "Missing",
    "Model",
    "Number",
    "OpenModel",
    "Plain",
    "media_kinds",
    "wire_fields",
]
