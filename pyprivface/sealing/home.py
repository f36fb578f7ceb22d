"""This user's own folders, and the key there that encrypts what audits and training leave on disk."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from nacl.exceptions import CryptoError
from nacl.secret import Aead

from pyprivface.sealing.keys import Key, KeyFileError


def own_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "pyprivface"


def default_key() -> Key:
    """Made on first use, and kept apart from all that it encrypts."""
    path = own_folder("XDG_CONFIG_HOME", ".config") / "ledger.key"
    if not path.exists():
        try:
            Key.generate().save(path)
        except KeyFileError:
            if not path.exists():  # else another process has just made it
                raise
    return Key.load(path)


class Keyring:
    """Encrypts under a key's own secret, and also decrypts what the keys that it succeeded encrypted."""

    def __init__(self, key: Key | None, purpose: Literal[b"ledger", b"cache"]) -> None:
        lineage = (key or default_key()).lineage(purpose)
        self._secrets = [derived[: Aead.KEY_SIZE] for derived in lineage]
        # For a cache's file names: the same after a rotation, and another under an unrelated key.
        self.tag = lineage[-1][Aead.KEY_SIZE :].hex()

    def encrypt(self, data: bytes, context: bytes = b"") -> bytes:
        return bytes(Aead(self._secrets[0]).encrypt(data, context))

    def decrypt(self, box: bytes, context: bytes = b"") -> bytes:
        """Raises nacl's CryptoError."""
        for secret in self._secrets[:-1]:
            with suppress(CryptoError):
                return Aead(secret).decrypt(box, context)
        return Aead(self._secrets[-1]).decrypt(box, context)
