"""Encrypting what leaves the process and must come back unread and unchanged."""

import base64
import hmac
import json
from typing import Any


class Seal:
    """Authenticated encryption of JSON values, under a key derived from a secret and a purpose."""

    def __init__(self, secret: str, purpose: str) -> None:
        from cryptography.fernet import Fernet

        def key(use: str) -> bytes:
            return hmac.digest(secret.encode(), f"{use} {purpose}".encode(), "sha256")

        self._fernet = Fernet(base64.urlsafe_b64encode(key("seal")))
        self._fingerprint_key = key("fingerprint")

    def seal(self, value: Any) -> str:
        """The value as text that is safe in a header."""
        return self._fernet.encrypt(json.dumps(value).encode()).decode()

    def unseal(self, text: str) -> Any:
        """The value, or None unless `seal` made this text."""
        from cryptography.fernet import InvalidToken

        try:
            return json.loads(self._fernet.decrypt(text))
        except (InvalidToken, ValueError):
            return None

    def fingerprint(self, value: Any) -> str:
        """The same text for the same value. Without the secret, it confirms no guess at that."""
        text = json.dumps(value, sort_keys=True)
        return hmac.digest(self._fingerprint_key, text.encode(), "sha256")[:16].hex()
