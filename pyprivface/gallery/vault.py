"""The stored format: an encrypted header that lists encrypted chunks of rows.

Every blob is magic, version, key id, nonce and XChaCha20-Poly1305 ciphertext, authenticated
together with the blob's number. A chunk never changes: new contents get a new random number. So a
reader catches up by comparing lists of numbers, and a chunk that is dropped, swapped or put back
behind the header's back is noticed or ignored.
"""

from __future__ import annotations

import json
import os
import secrets
import struct
from dataclasses import dataclass, field, replace

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from pyprivface import progress
from pyprivface.errors import needs_extra
from pyprivface.files import StrPath
from pyprivface.gallery.errors import DamagedGalleryError, GalleryError, WrongKeyError
from pyprivface.gallery.rows import Rows
from pyprivface.gallery.sqlite import SqliteStore
from pyprivface.gallery.store import Store
from pyprivface.sealing.keys import Key

HEADER = 0
VERSION = 1
_MAGIC = b"PPFG"
_PREFIX = struct.Struct("<4sI16s24s")  # magic, version, key id, nonce


@dataclass(frozen=True)
class Header:
    encoder: str  # its fingerprint, in hex
    chunks: list[int] = field(default_factory=list)
    retired_keys: list[str] = field(default_factory=list)  # ids, in hex


class Cipher:
    def __init__(self, key: Key) -> None:
        if not isinstance(key, Key):
            raise GalleryError("A gallery needs a Key: Key.load(path), or Key.generate() at first.")
        self._secret = key.derive(b"gallery", secret="storage")
        self.id = key.derive(b"key id", secret="storage", size=16)

    def encrypt(self, number: int, data: bytes) -> bytes:
        nonce = os.urandom(24)
        prefix = _PREFIX.pack(_MAGIC, VERSION, self.id, nonce)
        return prefix + sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(
            data, prefix + number.to_bytes(8, "little"), nonce, self._secret
        )

    def decrypt(self, number: int, blob: bytes | None) -> bytes:
        part = "the header" if number == HEADER else f"chunk {number}"
        if blob is None or len(blob) < _PREFIX.size + 16 or not blob.startswith(_MAGIC):
            raise DamagedGalleryError(f"{part} is missing")
        _, version, key_id, nonce = _PREFIX.unpack_from(blob)
        if number == HEADER and version != VERSION:
            raise GalleryError(f"The gallery has format {version}. Upgrade pyprivface to open it.")
        if number == HEADER and key_id != self.id:
            raise WrongKeyError(
                "This key does not open the gallery. Use the key that it was made with or, if it "
                "was rotated, the key file that the rotation wrote."
            )
        bound = blob[: _PREFIX.size] + number.to_bytes(8, "little")
        try:
            return sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(
                blob[_PREFIX.size :], bound, nonce, self._secret
            )
        except CryptoError:
            raise DamagedGalleryError(f"{part} fails authentication") from None


def open_store(location: StrPath) -> Store:
    if not isinstance(location, str) or "://" not in location:
        return SqliteStore(location)
    if not location.startswith(("postgresql://", "postgres://")):
        raise GalleryError("A gallery is a file path or a postgresql:// URL.")
    with needs_extra("postgres"):
        from pyprivface.gallery.postgres import PostgresStore
    return PostgresStore(location)


class Vault:
    """A store seen through a key. Reads and writes belong inside one of its transactions."""

    def __init__(self, location: StrPath, key: Key) -> None:
        self.cipher = Cipher(key)
        self.store = open_store(location)

    def exists(self) -> bool:
        """A table without rows is a creation or a copy that never finished."""
        if not self.store.exists():
            return False
        with self.store.transaction():
            return bool(self.store.numbers())

    def create(self, header: Header) -> None:
        self.store.create()
        with self.store.transaction(write=True):
            if not self.store.numbers():  # else another process was first
                self.write_header(header)

    def read_header(self) -> tuple[Header, bytes | None]:
        """The header, and its ciphertext, which differs after every change."""
        blob = self.store.get(HEADER)
        return Header(**json.loads(self.cipher.decrypt(HEADER, blob))), blob

    def write_header(self, header: Header, cipher: Cipher | None = None) -> None:
        data = json.dumps(vars(header), separators=(",", ":")).encode()
        self.store.put(HEADER, (cipher or self.cipher).encrypt(HEADER, data))

    def add(self, rows: Rows) -> int:
        number = 1 + secrets.randbelow(2**63 - 1)
        self.store.put(number, self.cipher.encrypt(number, rows.to_bytes()))
        return number

    def _plaintext(self, number: int) -> bytes:
        return self.cipher.decrypt(number, self.store.get(number))

    def check(self) -> None:
        with self.store.transaction():
            header, _ = self.read_header()
            for number in progress.track(header.chunks, "Checking"):
                self._plaintext(number)
            strays = self.store.numbers() - {HEADER, *header.chunks}
            faults = self.store.faults() + [f"chunk {n} does not belong to it" for n in strays]
        if faults:
            raise DamagedGalleryError(faults[0])

    def copy(self, destination: StrPath) -> None:
        target = open_store(destination)
        taken = GalleryError(f"{target.name} holds a gallery already. Choose a new place.")
        try:
            if not target.exists():
                target.create()
            if target.peek(HEADER):  # before locking it, since it may be this very gallery
                raise taken
            with target.transaction(write=True), self.store.transaction():
                if target.numbers():
                    raise taken
                for number in progress.track([HEADER, *self.read_header()[0].chunks], "Copying"):
                    blob = self.store.get(number)
                    self.cipher.decrypt(number, blob)  # never back up what cannot be restored
                    target.put(number, blob or b"")
        finally:
            target.close()

    def rotate(self, key: Key) -> None:
        cipher = Cipher(key)
        with self.store.transaction(write=True):
            header, _ = self.read_header()
            retired = [*header.retired_keys, self.cipher.id.hex()]
            if cipher.id.hex() in retired:
                raise GalleryError("The gallery has had that key. Name a new file for a new key.")
            for number in progress.track(header.chunks, "Encrypting"):
                self.store.put(number, cipher.encrypt(number, self._plaintext(number)))
            self.write_header(replace(header, retired_keys=retired), cipher)
        self.cipher = cipher
