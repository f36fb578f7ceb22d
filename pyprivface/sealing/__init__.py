"""For a matcher that serves both edge and thin clients."""

from pyprivface.sealing import envelope
from pyprivface.sealing.keys import Key
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.signature import Signature


def unseal_any(data: bytes, key: Key, challenge: bytes = b"") -> Packet | Signature:
    opened = envelope.unseal(data, key, challenge)
    return (Packet if opened.kind.is_packet else Signature)._from_envelope(opened)
