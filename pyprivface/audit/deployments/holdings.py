"""What a server holds in place of each signature. The seeds are fixed, so that an audit can be repeated."""

from collections.abc import Callable

import numpy as np
from nacl.secret import Aead

from pyprivface.audit.attackers.evidence import Features, unit
from pyprivface.progress import track
from pyprivface.sealing.personal import PersonalKey
from pyprivface.sealing.signature import Signature

Protection = Callable[[Features], Features]
"""(n, d) unit vectors -> what the server holds of each, as if each were another account's."""

_FINGERPRINT = bytes(16)  # the same for everyone


def locked(signatures: Features) -> Features:
    """Each under a personal key of its own."""
    rng = np.random.default_rng(1)
    rows = track(signatures, "Locking")
    return np.array([PersonalKey(rng.bytes(32)).lock(Signature(row, _FINGERPRINT)).vector for row in rows])


def encrypted(signatures: Features) -> Features:
    """The bytes of each under a gallery's cipher and one device's key, as numbers around 0."""
    rng = np.random.default_rng(2)
    cipher = Aead(rng.bytes(Aead.KEY_SIZE))
    boxes = (cipher.encrypt(row.tobytes(), nonce=rng.bytes(Aead.NONCE_SIZE)).ciphertext for row in signatures)
    # Every fourth byte stands where a float's sign and exponent stood, which alone would identify a face.
    high_bytes = [np.frombuffer(box, np.int8)[3 : 4 * signatures.shape[1] : 4] for box in boxes]
    return unit(np.array(high_bytes) + 0.5)


def shuffled(signatures: Features) -> Features:
    """A lock that is not enough: each account's values in a secret order."""
    return np.random.default_rng(3).permuted(signatures, axis=1)


def under_one_key(signatures: Features) -> Features:
    """A lock that is not enough: one secret rotation for everyone."""
    key = PersonalKey(np.random.default_rng(4).bytes(32))
    axes = np.eye(signatures.shape[1], dtype=np.float32)
    return signatures @ np.array([key.lock(Signature(axis, _FINGERPRINT)).vector for axis in axes])
