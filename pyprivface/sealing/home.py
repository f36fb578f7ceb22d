"""This user's own folders, and the key there that encrypts what audits and training leave on disk."""

import os
from pathlib import Path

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


def cache_cipher() -> tuple[Aead, str]:
    """For caches of crops and features, and a tag for their names: under another key they are made anew."""
    derived = default_key().derive(b"cache", secret="sealing", size=36)
    return Aead(derived[:32]), derived[32:].hex()
