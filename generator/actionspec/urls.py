"""Which URLs may be sent a credential."""

import ipaddress
from urllib.parse import urlsplit


def may_get_credentials(url: str) -> bool:
    """Whether nobody on the network could read them: the URL is HTTPS, or on this machine."""
    try:
        parts = urlsplit(url)
        if parts.scheme != "http":
            return parts.scheme == "https"
        host = parts.hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
