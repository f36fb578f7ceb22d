"""A matcher's key: a sealing pair that clients send to, and a secret that encrypts the gallery.

A key file is one line of text, `pyprivface-<kind>-key-v1:<hex>`. The hex holds the key's bytes and
then their CRC-32 (big-endian), so that a mistyped key is an error rather than another key. A key that took
another's place has more bytes after its two secrets: see `Key.succeeding`.
"""

import hashlib
import os
import re
import tempfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from nacl.bindings import crypto_scalarmult_base

from pyprivface.errors import PrivFaceError
from pyprivface.files import StrPath, sync_folder

_SIZE = 32
_LINE = re.compile(r"pyprivface-(public|secret|personal)-key-v(\d+):(.*)", re.DOTALL)
_MAX_FILE = 1 << 16
# What ledgers and caches derive from the sealing secret, and its size. Unlike a gallery, they lie in
# places that a rotation does not know.
_HANDED_DOWN = {b"ledger": 32, b"cache": 36}
_LEGACY_SIZE = sum(_HANDED_DOWN.values())


class KeyFileError(PrivFaceError):
    """A key is missing, damaged, exposed, or in the way of a new one."""


@dataclass(frozen=True)
class PublicKey:
    """What a client needs to seal for one matcher. `bytes(public)` is the X25519 key."""

    raw: bytes

    def __post_init__(self) -> None:
        _check_size(self.raw)

    def __bytes__(self) -> bytes:
        return self.raw

    def __str__(self) -> str:
        return _to_line("public", self.raw)

    @classmethod
    def from_text(cls, text: str) -> PublicKey:
        """The inverse of `str(public)`. The text of a secret key gives its public half."""
        kind, raw = _from_line(text)
        return cls(raw) if kind == "public" else Key.from_text(text).public

    @classmethod
    def load(cls, path: StrPath) -> PublicKey:
        return cls.from_text(_read(Path(path)))

    def save(self, path: StrPath) -> None:
        """Write a new file that anyone may read. An existing file is never replaced."""
        _create(Path(path), str(self), 0o644)


@dataclass(frozen=True)
class Key:
    """A matcher's two secrets. They are independent, so either can change without the other."""

    sealing_secret: bytes = field(repr=False)
    storage_secret: bytes = field(repr=False)
    inherited: tuple[bytes, ...] = field(default=(), repr=False, compare=False)  # one for each earlier key
    public: PublicKey = field(init=False)

    def __post_init__(self) -> None:
        _check_size(self.sealing_secret)
        _check_size(self.storage_secret)
        object.__setattr__(self, "public", PublicKey(crypto_scalarmult_base(self.sealing_secret)))

    @classmethod
    def generate(cls) -> Key:
        return cls(os.urandom(_SIZE), os.urandom(_SIZE))

    def derive(self, purpose: bytes, *, secret: Literal["sealing", "storage"], size: int = 32) -> bytes:
        """Bytes for one purpose, which tell nothing of the secret or of another purpose's: keyed BLAKE2b."""
        root = {"sealing": self.sealing_secret, "storage": self.storage_secret}[secret]
        return hashlib.blake2b(purpose, key=root, digest_size=size).digest()

    def lineage(self, purpose: Literal[b"ledger", b"cache"]) -> list[bytes]:
        """What this key derives for the purpose, and then what the keys before it did, the oldest last."""
        found = []
        for legacy in self._legacy(), *self.inherited:
            for handed_down, size in _HANDED_DOWN.items():
                if handed_down == purpose:
                    found.append(legacy[:size])
                legacy = legacy[size:]
        return found

    def succeeding(self, old: Key) -> Key:
        """This key, able to read `old`'s ledgers and caches too. It gains neither of `old`'s secrets."""
        legacies = dict.fromkeys([self._legacy(), *self.inherited, old._legacy(), *old.inherited])
        return replace(self, inherited=tuple(legacies)[1:])

    def _legacy(self) -> bytes:
        return b"".join(self.derive(name, secret="sealing", size=size) for name, size in _HANDED_DOWN.items())

    def rotated(self) -> Key:
        """A key with the same public key and a fresh storage secret, for `Gallery.rotate`."""
        return replace(self, storage_secret=os.urandom(_SIZE))

    @classmethod
    def from_text(cls, text: str) -> Key:
        """Read the contents of a key file, as a secrets service hands them over."""
        kind, raw = _from_line(text)
        if kind != "secret":
            raise KeyFileError("This is a public key, which can only seal. Give the secret key.")
        starts = range(2 * _SIZE, len(raw), _LEGACY_SIZE)
        return cls(raw[:_SIZE], raw[_SIZE : 2 * _SIZE], tuple(raw[at : at + _LEGACY_SIZE] for at in starts))

    @classmethod
    def load(cls, path: StrPath) -> Key:
        path = Path(path)
        key = cls.from_text(_read(path))
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise KeyFileError(f"Other users have access to the key. Run: chmod 600 {path}")
        return key

    def save(self, path: StrPath) -> None:
        """Write a new file that only its owner may read. An existing file is never replaced."""
        _create(Path(path), self._line(), 0o600)

    def save_inherited(self, path: StrPath) -> None:
        """Add what `succeeding` gave this key to its own file, which changes whole or not at all."""
        path = Path(path).resolve()
        found = Key.load(path)
        if found != self:
            raise KeyFileError(
                f"{path} holds another key, and a key is never overwritten. Name this key's file."
            )
        draft = path.with_name(f".key-{os.urandom(6).hex()}")
        try:
            _create(draft, found.succeeding(self)._line(), path.stat().st_mode & 0o700)
            if os.name == "posix":  # root may be rotating the key of a service
                os.chown(draft, path.stat().st_uid, -1)
            draft.replace(path)
            sync_folder(path.parent)
        except (OSError, KeyFileError) as error:
            with suppress(OSError):
                draft.unlink()
            raise KeyFileError(
                f"Cannot write to {path}, which must take over the old key's ledgers. Copy it to a folder "
                "that you can write to, and use that copy from now on."
            ) from error

    def _line(self) -> str:
        return _to_line("secret", b"".join([self.sealing_secret, self.storage_secret, *self.inherited]))


def _check_size(raw: bytes) -> None:
    if not isinstance(raw, bytes) or len(raw) != _SIZE:
        raise KeyFileError(f"Each part of a key is {_SIZE} bytes. Make one with Key.generate().")


def _checksum(raw: bytes) -> bytes:
    return zlib.crc32(raw).to_bytes(4, "big")


def _to_line(kind: str, raw: bytes) -> str:
    return f"pyprivface-{kind}-key-v1:{(raw + _checksum(raw)).hex()}"


def _from_line(text: str, *, personal: bool = False) -> tuple[str, bytes]:
    line = _LINE.fullmatch(text.strip())
    if not line:
        raise KeyFileError("This is not a pyprivface key. `pyprivface keygen` makes one.")
    kind, version, digits = line.groups()
    if personal != (kind == "personal"):
        found, wanted = ("matcher's", "personal") if personal else ("personal", "matcher's")
        raise KeyFileError(f"This is a {found} key, and a {wanted} key is needed here. Give that one.")
    if version != "1":
        raise KeyFileError(f"The key has format {version}, which is newer. Upgrade pyprivface.")
    try:
        data = bytes.fromhex(digits)
    except ValueError:
        data = b""
    if data[-4:] != _checksum(data[:-4]):
        raise KeyFileError("The key is damaged or incomplete. Restore it from its backup.")
    return kind, data[:-4]


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_FILE)
    except OSError as error:
        raise KeyFileError(
            f"Cannot read the key {path}: {error.strerror}. Check the path. `pyprivface keygen` "
            "makes a new key, which does not open an existing gallery."
        ) from error


def _create(path: Path, line: str, mode: int) -> None:
    """A hard link makes the file appear whole, and fails if the name is taken."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".key-") as file:
            file.write(line + "\n")
            file.flush()
            Path(file.name).chmod(mode)
            os.fsync(file.fileno())
            os.link(file.name, path)
        sync_folder(path.parent)
    except OSError as error:
        raise KeyFileError(
            f"Cannot create the key {path}: {error.strerror}. Choose another path: a key is never "
            "overwritten, since what it encrypts would be lost."
        ) from error
