"""Which URLs may be sent a credential, and which are reached through a proxy."""

import importlib.util
import ipaddress
from urllib.parse import urlsplit


def may_get_credentials(url: str) -> bool:
    """Whether nobody on the network could read them: the URL is HTTPS, or on this machine."""
    try:
        parts = urlsplit(url)
        return parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.hostname))
    except ValueError:
        return False


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for a URL. Raises ValueError if it cannot be used.

    This machine is always reached directly, since a proxy could read and change plain HTTP to it.
    """
    # It loads `http.client` and `ssl`, which a server that sends no request has no use for.
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    kind = parts.scheme if parts.scheme in proxies else "all"
    if kind not in proxies or _is_loopback(parts.hostname):
        return None
    if proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxy = proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}"
    # Errors name the variable and not its value, which may hold a password.
    variable, scheme = f"{kind.upper()}_PROXY", proxy.partition("://")[0].lower()
    if scheme not in ("http", "https", "socks5", "socks5h"):
        raise ValueError(f"{variable} must be an http, https, socks5 or socks5h URL")
    if scheme.startswith("socks") and importlib.util.find_spec("socksio") is None:
        raise ValueError(f"{variable} names a SOCKS proxy, which needs `pip install socksio`")
    return proxy


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
