"""A personal key: it stays on one person's device, and hides their face from the matcher.

csrc/core/lock.h argues what the matcher still learns.
"""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from nacl.signing import SigningKey

from pyprivface import _native
from pyprivface.errors import InputError, PoorSignatureError
from pyprivface.files import StrPath
from pyprivface.sealing import keys
from pyprivface.sealing.signature import Signature

# Clients renew a key after this many sign-ins: the more captures under one key, the more their cosines tell.
CAPTURES_PER_KEY = 100

_SIZE = 32


@dataclass(frozen=True)
class PersonalKey:
    """For one person at one service. `id` is its public name: the 32 bytes of an Ed25519 public key."""

    secret: bytes = field(repr=False)
    id: bytes = field(init=False)
    _signer: SigningKey = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.secret, bytes) or len(self.secret) != _SIZE:
            raise keys.KeyFileError(f"A personal key is {_SIZE} bytes. Make one with PersonalKey.generate().")
        object.__setattr__(self, "_signer", SigningKey(_native.signing_seed(self.secret)))
        object.__setattr__(self, "id", bytes(self._signer.verify_key))

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(_SIZE))

    def lock(self, signature: Signature) -> Signature:
        """The signature under this key's secret rotation. Cosines under one key are the plain ones."""
        if not isinstance(signature, Signature):
            raise InputError(
                f"This is a {type(signature).__name__}, not a signature. Lock what Encoder.encode returns "
                "for one packet, or Signature.pool for several."
            )
        if signature.locked:
            raise InputError(
                "This signature is locked already. Lock a plain one, as Encoder.encode returns it."
            )
        if signature.poor:  # the matcher cannot tell any more
            which = "A frame of this pooled signature" if signature.pooled > 1 else "This signature"
            raise PoorSignatureError(
                f"{which} says too little about anyone: it is like those of blurred, covered or faceless "
                "photos. Take a sharp photo of the whole face."
            )
        vector = _native.lock(self.secret, signature.vector[None])[0]
        locked = replace(signature, vector=vector, key_id=self.id)
        return locked._marked(proven=True, signer=self._signer)

    def to_text(self) -> str:
        """The secret as a line of text, for a keychain."""
        return keys._to_line("personal", self.secret)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read the contents of a key file, or what `to_text` gave."""
        return cls(keys._from_line(text, personal=True)[1])

    @classmethod
    def load(cls, path: StrPath) -> Self:
        path = Path(path)
        key = cls.from_text(keys._read(path))
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise keys.KeyFileError(f"Other users have access to the key. Run: chmod 600 {path}")
        return key

    def save(self, path: StrPath) -> None:
        """Write a new file that only its owner may read. An existing file is never replaced."""
        keys._create(Path(path), self.to_text(), 0o600)
