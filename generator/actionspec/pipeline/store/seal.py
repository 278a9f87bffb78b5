"""Encrypting what leaves the process and must come back unread and unchanged."""

import base64
import hmac
import json
from typing import Any

from ...jsontext import canonical


class Seal:
    """Authenticated encryption of JSON values, under a key derived from a secret and a purpose."""

    def __init__(self, secret: str, purpose: str) -> None:
        from cryptography.fernet import Fernet

        def key(use: str) -> bytes:
            return hmac.digest(secret.encode(), f"{use} {purpose}".encode(), "sha256")

        self._fernet = Fernet(base64.urlsafe_b64encode(key("seal")))
        self._fingerprint_key = key("fingerprint")

    def seal(self, value: Any) -> str:
        """A JSON value as text that is safe in a header."""
        return self.seal_text(json.dumps(value))

    def unseal(self, sealed: str) -> Any:
        """The value, or None unless `seal` made this text."""
        return json.loads(self.unseal_text(sealed) or "null")

    def seal_text(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def unseal_text(self, sealed: str) -> str | None:
        from cryptography.fernet import InvalidToken

        try:
            return self._fernet.decrypt(sealed).decode()
        except (InvalidToken, ValueError):
            return None

    def fingerprint(self, value: Any) -> str:
        """The same text for equal JSON values. Without the secret, it confirms no guess at one."""
        return hmac.digest(self._fingerprint_key, canonical(value).encode(), "sha256")[:16].hex()
