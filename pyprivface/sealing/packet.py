"""A packet: one protected capture of one face."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.errors import FormatError, InputError
from pyprivface.kernels import Layout, cuda
from pyprivface.sealing import envelope
from pyprivface.sealing.envelope import Kind
from pyprivface.sealing.keys import Key, PublicKey

_KINDS = {Layout.COMPACT: Kind.COMPACT_PACKET, Layout.DCTDP: Kind.DCTDP_PACKET}
_LAYOUTS = {kind: layout for layout, kind in _KINDS.items()}


@dataclass(frozen=True, eq=False)
class Packet:
    """Noisy int8 values of shape `profile.shape`, and that profile's fingerprint.

    Whoever holds the values can recognise the person and draw a clear likeness, so they travel sealed.
    """

    values: NDArray[np.int8] = field(repr=False)
    fingerprint: bytes
    layout: Layout = field(init=False)

    def __post_init__(self) -> None:
        shape = tuple(getattr(self.values, "shape", ()))
        if cuda.dtype_name(self.values) != "int8":
            raise InputError("A packet holds int8 values, as Profile.protect returns them.")
        layout = next((layout for layout in Layout if layout.fits(shape)), None)
        if layout is None:
            raise InputError(f"A packet holds one face, not the shape {shape}. Take one row of the batch.")
        object.__setattr__(self, "layout", layout)

    def seal(self, public: PublicKey, challenge: bytes = b"") -> bytes:
        """Encrypt to the matcher. With a challenge, the bytes open only for that same challenge."""
        public, challenge = envelope.check_recipient(public, challenge)
        payload = cuda.to_host(self.values).tobytes()
        return envelope.seal(
            _native.pack_envelope(_KINDS[self.layout], self.fingerprint, challenge, payload), public
        )

    @classmethod
    def unseal(cls, data: bytes, key: Key, challenge: bytes = b"") -> Self:
        return cls._from_envelope(envelope.unseal(data, key, challenge))

    @classmethod
    def _from_envelope(cls, opened: envelope.Opened) -> Self:
        if not opened.kind.is_packet:
            raise FormatError("These bytes hold a signature, not a packet. Open them with Signature.unseal.")
        values, layout = np.frombuffer(opened.payload, np.int8), _LAYOUTS[opened.kind]
        return cls(values if layout.selects else values.reshape(layout.shape), opened.fingerprint)
