"""Encrypting what leaves the process and must come back unread and unchanged."""

import base64
import hmac
import json
import os
from typing import Any

from ...jsontext import canonical

_NONCE_BYTES = 12


class Seal:
    """Authenticated encryption of JSON values, under a key derived from a secret and a purpose."""

    def __init__(self, secret: str, purpose: str) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        def key(use: str) -> bytes:
            return hmac.digest(secret.encode(), f"{use} {purpose}".encode(), "sha256")

        self._cipher = AESGCM(key("seal"))
        self._fingerprint_key = key("fingerprint")

    def seal(self, value: Any) -> str:
        """A JSON value as text that is safe in a header."""
        return self.seal_text(json.dumps(value))

    def unseal(self, sealed: str) -> Any:
        """The value, or None unless `seal` made this text."""
        return json.loads(self.unseal_text(sealed) or "null")

    def seal_text(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, text.encode(), None)
        return base64.urlsafe_b64encode(sealed).decode()

    def unseal_text(self, sealed: str) -> str | None:
        from cryptography.exceptions import InvalidTag

        try:
            data = base64.urlsafe_b64decode(sealed)
            return self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None).decode()
        except (InvalidTag, ValueError):
            return None

    def fingerprint(self, value: Any) -> str:
        """The same text for equal JSON values. Without the secret, it confirms no guess at one."""
        return hmac.digest(self._fingerprint_key, canonical(value).encode(), "sha256")[:16].hex()
