"""Tokens: who may call the service. Only a hash of each is stored, and its role is authenticated."""

import hashlib
import secrets
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Self

from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.gallery.annex import Annex, Entry
from pyprivface.gallery.clock import now
from pyprivface.gallery.errors import NoGalleryError
from pyprivface.gallery.names import clean_name
from pyprivface.gallery.vault import Cipher, Vault, open_store
from pyprivface.sealing.keys import Key

KIND = b"A"
PREFIX = "pyprivface-token-"
_MAX_TOKENS = 1_000_000


class Role(StrEnum):
    ADMIN = "admin"
    BACKEND = "backend"
    KIOSK = "kiosk"


@dataclass(frozen=True)
class Token:
    id: bytes
    label: str
    role: Role
    created: datetime

    @staticmethod
    def of(entry: Entry) -> Token:
        created = datetime.fromtimestamp(entry.fields["created"] // 1000, UTC)
        return Token(entry.id, entry.fields["label"], Role(entry.fields["role"]), created)


def hashed(kind: bytes, secret: str) -> bytes:
    """An entry's id. A secret has 256 random bits, so a fast hash is enough."""
    return kind + hashlib.sha256(secret.encode()).digest()[:24]


class Tokens:
    """The tokens of a gallery's service. A running service follows each change at its next call."""

    def __init__(self, location: StrPath, key: Key) -> None:
        with closing(Vault(open_store(location), Cipher(key))) as vault:
            self._place, self._has_gallery = vault.store.name, vault.exists()
            if self._has_gallery:
                with vault.store.transaction():
                    vault.read_header()  # no token is stored under a key that is not the gallery's
            self._annex = Annex(vault.store, vault.cipher)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._annex.close()

    def create(self, label: str, role: Role | str) -> str:
        """The secret, which cannot be had again. The record names a token by its label."""
        if role not in list(Role):
            raise InputError(f"A role is one of {', '.join(Role)}, not {role!r:.40}.")
        label, secret = clean_name(label), PREFIX + secrets.token_urlsafe(32)
        entry = Entry(hashed(KIND, secret), fields={"label": label, "role": role, "created": now()})
        self._annex.create()
        if any(token.label == label for token in self.all()):
            raise InputError(f"There is a token called {label!r}. Choose another label, or revoke that one.")
        with self._annex.writing():
            self._annex.put([entry])
        return secret

    def all(self) -> list[Token]:
        if not self._annex.exists():
            if not self._has_gallery:
                raise NoGalleryError(self._place)
            return []
        tokens = [Token.of(entry) for entry in self._annex.latest(KIND, _MAX_TOKENS) if entry.fields]
        return sorted(tokens, key=lambda token: token.label)

    def revoke(self, label: str) -> bool:
        """Whether there was such a token. Its tickets end with it."""
        label = clean_name(label)
        ids = [token.id for token in self.all() if token.label == label]
        if ids:
            with self._annex.writing():
                self._annex.delete(ids)
        return bool(ids)
