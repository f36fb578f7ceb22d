"""A signature: the unit vector that a gallery matches."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.errors import FormatError, InputError, MismatchError, SealError
from pyprivface.sealing import envelope
from pyprivface.sealing.keys import Key, PublicKey

KEY_ID_BYTES = 32


@dataclass(frozen=True, eq=False)
class Signature:
    """A float32 unit vector, and the fingerprint of the encoder that made it.

    `pooled` is how many frames it is the mean of, and `coherence` the length of that mean. `key_id` is the
    `id` of the personal key that locked it. Anyone can claim an id, so a matcher trusts it only if `proven`:
    `PersonalKey.lock` made the signature, or `unseal` verified that the key signed it.

    `poor` is the encoder's finding that it says too little about anyone. It is never sealed.
    """

    vector: NDArray[np.float32] = field(repr=False)
    fingerprint: bytes
    _: KW_ONLY
    pooled: int = 1
    coherence: float = 1.0
    key_id: bytes | None = None
    poor: bool = field(default=False, repr=False)
    # Outside __init__, so that neither a new signature nor dataclasses.replace can carry them over.
    proven: bool = field(default=False, init=False)
    _signer: SigningKey | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        vector = np.array(self.vector, np.float32)
        # Anyone can seal to a public key, and a long vector would outscore every threshold.
        if vector.ndim != 1 or not abs(np.vdot(vector, vector) - 1) < 1e-3:
            raise InputError("A signature is one vector of length 1, as Encoder.encode returns it.")
        if not isinstance(self.pooled, int | np.integer) or not 1 <= self.pooled <= _native.MAX_POOLED:
            raise InputError(f"A signature pools 1 to {_native.MAX_POOLED:,} frames. Use Signature.pool.")
        if not (0 < self.coherence <= 1 if self.pooled > 1 else self.coherence == 1):
            raise InputError(
                "Only a pooled signature has a coherence, above 0 and up to 1. Use Signature.pool."
            )
        if self.locked and not (isinstance(self.key_id, bytes) and len(self.key_id) == KEY_ID_BYTES):
            raise InputError(f"A personal key's id is {KEY_ID_BYTES} bytes. Use PersonalKey.lock.")
        vector.flags.writeable = False
        object.__setattr__(self, "vector", vector)
        object.__setattr__(self, "pooled", int(self.pooled))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.vector, dtype, copy=copy)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle of a locked signature must not hold the power to sign others."""
        return vars(self) | {"_signer": None}

    @property
    def locked(self) -> bool:
        return self.key_id is not None

    @classmethod
    def pool(cls, signatures: Iterable[Signature]) -> Self:
        """The mean of several frames of one visit, at length 1. A pooled one weighs as much as its frames."""
        frames = list(signatures) if isinstance(signatures, Iterable) else []
        if not frames or not all(isinstance(frame, Signature) for frame in frames):
            raise InputError("Pool a list of one signature or more, as Encoder.encode returns it for a list.")
        first = frames[0]
        if len({(frame.fingerprint, frame.vector.size) for frame in frames}) > 1:
            raise MismatchError("These signatures are of different encoders. Encode all with one release.")
        if len({frame.key_id for frame in frames}) > 1:
            raise MismatchError(
                "These signatures are not under one personal key. Pool the plain ones, and lock the result."
            )
        counts = [(frame.pooled, frame.coherence) for frame in frames]
        vector, (pooled, coherence) = _native.pool(np.stack([frame.vector for frame in frames]), counts)
        poor = any(frame.poor for frame in frames)
        mean = cls(
            vector, first.fingerprint, pooled=pooled, coherence=coherence, key_id=first.key_id, poor=poor
        )
        signer = first._signer if all(frame._signer for frame in frames) else None
        return mean._marked(proven=all(frame.proven for frame in frames), signer=signer)

    def seal(self, public: PublicKey, challenge: bytes = b"") -> bytes:
        """Encrypt to the matcher. With a challenge, the bytes open only for that same challenge.

        A locked signature is also signed by its personal key, for this matcher and this challenge.
        """
        public, challenge = envelope.check_recipient(public, challenge)
        contents = (
            self.fingerprint,
            challenge,
            self.vector.tobytes(),
            (self.pooled, self.coherence),
            self.key_id or b"",
        )
        proof = b""
        if self.locked:
            if self._signer is None:
                raise SealError(
                    "Only its personal key can seal a locked signature. Seal what PersonalKey.lock returns, "
                    "in the same process."
                )
            proof = self._signer.sign(_native.bytes_to_sign(*contents, bytes(public))).signature
        return envelope.seal(_native.pack_signature(*contents, proof), public)

    @classmethod
    def unseal(cls, data: bytes, key: Key, challenge: bytes = b"") -> Self:
        """A locked signature opens only if the personal key that it names has signed it."""
        return cls._from_envelope(envelope.unseal(data, key, challenge))

    @classmethod
    def _from_envelope(cls, opened: envelope.Opened) -> Self:
        if opened.kind.is_packet:
            raise FormatError("These bytes hold a packet, not a signature. Open them with Packet.unseal.")
        vector, pooled, key_id, proof = _native.unpack_signature(opened.envelope)
        if key_id:
            contents = opened.fingerprint, opened.challenge, vector, pooled, key_id
            try:
                VerifyKey(key_id).verify(_native.bytes_to_sign(*contents, bytes(opened.matcher)), proof)
            except BadSignatureError:
                raise SealError(
                    "This locked signature was not signed by the personal key that it names, for this "
                    "matcher and challenge. Lock and seal a new capture on the device that holds the key."
                ) from None
        found = cls(
            np.frombuffer(vector, "<f4"),
            opened.fingerprint,
            pooled=pooled[0],
            coherence=pooled[1],
            key_id=key_id or None,
        )
        return found._marked(proven=found.locked, signer=None)

    def _marked(self, *, proven: bool, signer: SigningKey | None) -> Self:
        """For a signature that was just made, by code that has seen the key or its proof."""
        object.__setattr__(self, "proven", proven)
        object.__setattr__(self, "_signer", signer)
        return self
