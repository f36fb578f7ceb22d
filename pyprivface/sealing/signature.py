"""A signature: the unit vector that a gallery matches."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import FormatError, InputError
from pyprivface.sealing import envelope
from pyprivface.sealing.envelope import Kind
from pyprivface.sealing.keys import Key, PublicKey


@dataclass(frozen=True, eq=False)
class Signature:
    """A float32 unit vector, and the fingerprint of the encoder that made it."""

    vector: NDArray[np.float32] = field(repr=False)
    fingerprint: bytes

    def __post_init__(self) -> None:
        vector = np.array(self.vector, np.float32)
        # Anyone can seal to a public key, and a long vector would outscore every threshold.
        if vector.ndim != 1 or not abs(np.vdot(vector, vector) - 1) < 1e-3:
            raise InputError("A signature is one vector of length 1, as Encoder.encode returns it.")
        vector.flags.writeable = False
        object.__setattr__(self, "vector", vector)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.vector, dtype, copy=copy)

    def seal(self, public: PublicKey, challenge: bytes = b"") -> bytes:
        """Encrypt to the matcher. With a challenge, the bytes open only for that same challenge."""
        return envelope.seal(Kind.SIGNATURE, self.fingerprint, self.vector.tobytes(), public, challenge)

    @classmethod
    def unseal(cls, data: bytes, key: Key, challenge: bytes = b"") -> Self:
        return cls._from_envelope(*envelope.unseal(data, key, challenge))

    @classmethod
    def _from_envelope(cls, kind: Kind, fingerprint: bytes, payload: bytes) -> Self:
        if kind != Kind.SIGNATURE:
            raise FormatError("These bytes hold a packet, not a signature. Open them with Packet.unseal.")
        return cls(np.frombuffer(payload, "<f4"), fingerprint)
