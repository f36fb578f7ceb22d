"""The stored format: an encrypted header that lists encrypted chunks of rows and pages of erasures.

Every blob is magic, version, key id, nonce and XChaCha20-Poly1305 ciphertext, authenticated
together with the blob's number. A chunk never changes: new contents get a new random number. So a
reader catches up by comparing lists of numbers, and a chunk that is dropped, swapped or put back
behind the header's back is noticed or ignored.
"""

import copy
import os
import secrets
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from pyprivface import progress
from pyprivface.errors import needs_extra
from pyprivface.files import StrPath
from pyprivface.gallery.erasures import Erasures, page_from_bytes
from pyprivface.gallery.errors import (
    DamagedGalleryError,
    EmptiedGalleryError,
    GalleryError,
    PlaceTakenError,
    WrongKeyError,
)
from pyprivface.gallery.header import Header
from pyprivface.gallery.sqlite import SqliteStore
from pyprivface.gallery.store import Store
from pyprivface.sealing.keys import Key

HEADER = 0
VERSION = 2
_MAGIC = b"PPFG"
_PREFIX = struct.Struct("<4sI16s24s")  # magic, version, key id, nonce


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
        if number == HEADER and not 1 <= version <= VERSION:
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

    def __init__(self, store: Store, cipher: Cipher) -> None:
        self.store, self.cipher = store, cipher

    def twin(self) -> Vault:
        """The same gallery over a connection of its own. Call it before either is used."""
        return Vault(copy.copy(self.store), self.cipher)

    def close(self) -> None:
        self.store.close()

    def exists(self) -> bool:
        """A gallery appears whole or not at all, so a place that is there but empty has lost something."""
        if not self.store.exists():
            return False
        if not self.store.holds_rows():
            raise EmptiedGalleryError(self.store.name)
        return True

    @contextmanager
    def creating(self) -> Iterator[Vault]:
        """An empty vault, which is in this one's place once the block ends well. Raises PlaceTakenError."""
        with self.store.creating() as draft:
            yield Vault(draft, self.cipher)

    def create(self, header: Header) -> bool:
        """Returns False if another process was first."""
        try:
            with self.creating() as draft:
                draft.write_header(header)
        except PlaceTakenError:
            return False
        return True

    def open_header(self, blob: bytes | None) -> Header:
        return Header.from_bytes(self.cipher.decrypt(HEADER, blob))

    def read_header(self) -> Header:
        return self.open_header(self.store.get(HEADER))

    def write_header(self, header: Header) -> None:
        self.store.put(HEADER, self.cipher.encrypt(HEADER, header.to_bytes()))

    def add(self, data: bytes) -> int:
        number = 1 + secrets.randbelow(2**63 - 1)
        self.store.put(number, self.cipher.encrypt(number, data))
        return number

    def read(self, number: int) -> bytes:
        return self.cipher.decrypt(number, self.store.get(number))

    def read_erasures(self, header: Header, known: Erasures | None = None) -> Erasures:
        held = known.pages if known else {}
        pages = {n: held[n] if n in held else page_from_bytes(self.read(n)) for n in header.erasures}
        return Erasures(header.identity, pages)

    def check(self) -> None:
        with self.store.transaction():
            header = self.read_header()
            for number in progress.track(header.blobs, "Checking"):
                self.read(number)
            strays = self.store.numbers() - {HEADER, *header.blobs}
            faults = self.store.faults() + [f"chunk {n} does not belong to it" for n in strays]
        if faults:
            raise DamagedGalleryError(faults[0])

    def copy(self, destination: StrPath) -> None:
        with closing(open_store(destination)) as target, target.creating() as draft, self.store.transaction():
            for number in progress.track([HEADER, *self.read_header().blobs], "Copying"):
                blob = self.store.get(number)
                self.cipher.decrypt(number, blob)  # never back up what cannot be restored
                draft.put(number, blob or b"")

    def encrypt_again(self, header: Header, cipher: Cipher) -> None:
        for number in progress.track(header.blobs, "Encrypting"):
            self.store.put(number, cipher.encrypt(number, self.read(number)))
        Vault(self.store, cipher).write_header(header)
