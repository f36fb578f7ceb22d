"""A packet: one protected capture of one face."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import FormatError, InputError
from pyprivface.kernels import LAYOUTS, cuda
from pyprivface.sealing import envelope
from pyprivface.sealing.envelope import Kind

if TYPE_CHECKING:
    from pyprivface.sealing.keys import Key, PublicKey


@dataclass(frozen=True, eq=False)
class Packet:
    """Noisy int8 values of shape `profile.shape`, and that profile's fingerprint.

    Whoever holds the values can recognise the person and draw a clear likeness, so they travel sealed.
    """

    values: NDArray[np.int8] = field(repr=False)
    fingerprint: bytes

    def __post_init__(self) -> None:
        shape = getattr(self.values, "shape", ())
        if cuda.dtype_name(self.values) != "int8":
            raise InputError("A packet holds int8 values, as Profile.protect returns them.")
        if len(shape) != 1 and tuple(shape) != LAYOUTS["dctdp"]:
            raise InputError(f"A packet holds one face, not the shape {shape}. Take one row of the batch.")

    def seal(self, public: "PublicKey", challenge: bytes = b"") -> bytes:
        """Encrypt to the matcher. With a challenge, the bytes open only for that same challenge."""
        kind = Kind.COMPACT_PACKET if self.values.ndim == 1 else Kind.DCTDP_PACKET
        return envelope.seal(kind, self.fingerprint, cuda.to_host(self.values).tobytes(), public, challenge)

    @classmethod
    def unseal(cls, data: bytes, key: "Key", challenge: bytes = b"") -> Self:
        return cls._from_envelope(*envelope.unseal(data, key, challenge))

    @classmethod
    def _from_envelope(cls, kind: Kind, fingerprint: bytes, payload: bytes) -> Self:
        if kind == Kind.SIGNATURE:
            raise FormatError("These bytes hold a signature, not a packet. Open them with Signature.unseal.")
        values = np.frombuffer(payload, np.int8)
        return cls(values.reshape(LAYOUTS["dctdp"]) if kind == Kind.DCTDP_PACKET else values, fingerprint)
