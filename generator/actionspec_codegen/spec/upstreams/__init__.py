"""The keys `upstreams` and `http`, checked and read into the contract."""

from .declarations import read_upstreams
from .language import HTTP_SCHEMA, UPSTREAMS_SCHEMA
from .request import describe_http, read_http

__all__ = ["HTTP_SCHEMA", "UPSTREAMS_SCHEMA", "describe_http", "read_http", "read_upstreams"]
