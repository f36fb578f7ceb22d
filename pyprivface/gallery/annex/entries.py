"""An entry, and the row that it is stored as."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from typing import Any

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from pyprivface.gallery.names import visible_part
from pyprivface.gallery.rows import NEVER

Row = tuple[bytes, bytes | None, int, bytes]  # id, tag, expiry, data

_NONCE = 24
_PADDING = 256  # so that the length of a row does not tell the length of a name


@dataclass(frozen=True)
class Entry:
    id: bytes  # not secret; its first byte, a letter, is the entry's kind
    expires: int = NEVER  # Unix milliseconds
    subject: str = ""  # whom it is about: erasing a person of this name erases it
    fields: dict[str, Any] = field(default_factory=dict)


class Secret:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._cipher_key = hashlib.blake2b(b"entries", key=raw, digest_size=32).digest()
        self._tag_key = hashlib.blake2b(b"tags", key=raw, digest_size=32).digest()

    def tag(self, subject: str) -> bytes:
        """What the database finds a subject's rows by, the same for all spellings of a name."""
        return hashlib.blake2b(visible_part(subject).encode(), key=self._tag_key, digest_size=16).digest()

    def seal(self, entry: Entry) -> Row:
        if not entry.subject and not entry.fields:  # a bare id has nothing to hide
            return entry.id, None, entry.expires, b""
        text, nonce = json.dumps([entry.subject, entry.fields]).encode(), os.urandom(_NONCE)
        data = sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(
            text + b" " * (-len(text) % _PADDING), _bound(entry.id, entry.expires), nonce, self._cipher_key
        )
        return entry.id, self.tag(entry.subject) if entry.subject else None, entry.expires, nonce + data

    def open(self, row: Row) -> Entry | None:
        """None for a row that was altered, or was made without the key."""
        id, _, expires, data = row
        if not data:
            return Entry(id, expires)
        try:
            text = sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(
                data[_NONCE:], _bound(id, expires), data[:_NONCE], self._cipher_key
            )
        except CryptoError, ValueError:
            return None
        return Entry(id, expires, *json.loads(text))


def _bound(id: bytes, expires: int) -> bytes:
    return id + expires.to_bytes(8, "little", signed=True)
