"""An upstream's `tls`: whom it trusts, and the certificate with which it signs in."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2

from ..contract import placeholders
from ..contract.placeholders import Values
from ..contract.upstreams import Tls
from ..models import MISSING


def tls_context(
    tls: Tls | None, settings: Mapping[str, Any], *, trust_system: bool = False
) -> ssl.SSLContext | None:
    """None if httpx2's default will do. Raises ValueError that names a missing or wrong file.

    `ca` replaces the system's certificates, unless `trust_system` adds it to them.
    """
    values = Values((), {}, settings)
    ca, cert, key = (_file(name, template, values) for name, template in tls or Tls())
    if key and not cert:
        raise ValueError(f"its `tls.key` {key} is given without a `tls.cert`")
    variable = os.environ.get("SSL_CERT_FILE")
    if not (ca or cert or variable):
        return None
    if ca and not trust_system:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        with _naming(f"SSL_CERT_FILE, {variable},", "certificates"):
            context = httpx2.create_ssl_context()
    if ca:
        # As for curl, an intermediate certificate is enough to trust.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        with _naming(f"its `tls.ca`, {ca},", "certificates"):
            context.load_verify_locations(ca)
    if cert:
        with _naming(f"its `tls.cert`, {cert},", "a certificate"):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cert)
        holder = f"its `tls.key`, {key}," if key else f"its `tls.cert`, {cert},"
        with _naming(holder, f"the unencrypted private key of {cert}"):
            # With no password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(cert, key, password="")
    return context


def _file(name: str, template: str | None, values: Values) -> str | None:
    if template is None or any(
        values(n) in (MISSING, None, "") for n in placeholders.names(template)
    ):
        return None
    path = str(placeholders.fill_text(template, values))
    if "-----BEGIN" in path:
        raise ValueError(f"its `tls.{name}` must be the path of a file, and not the file's text")
    return os.path.expanduser(path)


@contextmanager
def _naming(file: str, content: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise ValueError(f"{file} does not hold {content} in PEM format") from None
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None


def tls_problem(error: BaseException | None) -> str | None:
    """If a request failed in TLS, why, as the end of a sentence about the upstream."""
    while error is not None and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        problem = f"has a certificate that is not trusted ({error.verify_message.rstrip('.')})"
        return f"{problem}; for a private CA, give `tls.ca`"
    reason = getattr(error, "reason", None) or ""
    if "CERTIFICATE_REQUIRED" in reason:
        return "wants a client certificate; give `tls.cert` and `tls.key`"
    if "ALERT" in reason:
        alert = reason.rpartition("ALERT_")[2].replace("_", " ").lower()
        return f"refused the TLS handshake ({alert}); check the client certificate in `tls`"
    return None
