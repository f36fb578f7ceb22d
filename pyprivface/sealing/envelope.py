"""Sealing: libsodium's sealed box around the envelope of csrc/core/envelope.h."""

import hmac
from dataclasses import dataclass, field
from enum import IntEnum

import nacl.bindings
import nacl.exceptions
import nacl.public

from pyprivface import _native
from pyprivface.errors import InputError, SealError
from pyprivface.sealing.keys import Key, PublicKey

MAX_SEALED_BYTES = 1 << 22  # the largest packet has 2.4 MB


class Kind(IntEnum):
    COMPACT_PACKET = 0
    DCTDP_PACKET = 1
    SIGNATURE = 2
    POOLED_SIGNATURE = 3
    LOCKED_SIGNATURE = 4

    @property
    def is_packet(self) -> bool:
        return self in (Kind.COMPACT_PACKET, Kind.DCTDP_PACKET)


@dataclass(frozen=True)
class Opened:
    """An envelope that was sealed to `matcher` with the expected challenge, whole and in parts."""

    matcher: PublicKey
    envelope: bytes = field(repr=False)
    kind: Kind
    fingerprint: bytes
    challenge: bytes
    payload: bytes = field(repr=False)


def _as_bytes(data: object, name: str) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(f"{name} must be bytes, not {type(data).__name__}.")
    return bytes(data)


def check_recipient(public: PublicKey, challenge: bytes) -> tuple[PublicKey, bytes]:
    if not isinstance(public, PublicKey):
        raise InputError(f"Seal to the matcher's public key (key.public), not to a {type(public).__name__}.")
    return public, _as_bytes(challenge, "A challenge")


def seal(envelope: bytes, public: PublicKey) -> bytes:
    try:
        return nacl.public.SealedBox(nacl.public.PublicKey(bytes(public))).encrypt(envelope)
    except nacl.exceptions.CryptoError:
        raise SealError("This public key is not a usable one. Copy it again from the matcher.") from None


def unseal(data: bytes, key: Key, challenge: bytes) -> Opened:
    if not isinstance(key, Key):
        raise InputError(f"Unsealing needs the matcher's secret Key, not a {type(key).__name__}.")
    data = _as_bytes(data, "Sealed data")
    if len(data) > MAX_SEALED_BYTES:
        raise SealError(f"These {len(data):,} bytes are more than any sealed packet or signature holds.")
    try:
        envelope = nacl.bindings.crypto_box_seal_open(data, bytes(key.public), key.sealing_secret)
    except nacl.exceptions.CryptoError:
        raise SealError(
            "These bytes do not open with this key: they were sealed to another key, or were changed or cut "
            "short on the way. Use the key whose public half the client holds, or capture again."
        ) from None
    kind, fingerprint, found, payload = _native.unpack_envelope(envelope)
    if not hmac.compare_digest(found, _as_bytes(challenge, "A challenge")):
        raise SealError(
            "These bytes were sealed with another challenge, and may be a replay. Pass the challenge that "
            "the client was given, or capture again."
        )
    return Opened(key.public, envelope, Kind(kind), fingerprint, found, payload)
