"""On-device privacy for face recognition: photo -> Capture -> Packet -> Encoder -> Signature -> Gallery."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyprivface.errors import PrivFaceError

if TYPE_CHECKING:
    from pyprivface.capture import Capture
    from pyprivface.encoder import Encoder
    from pyprivface.gallery import Gallery, Match
    from pyprivface.profile import Profile
    from pyprivface.release import Release
    from pyprivface.sealing.keys import Key, PublicKey
    from pyprivface.sealing.packet import Packet
    from pyprivface.sealing.personal import PersonalKey
    from pyprivface.sealing.signature import Signature
    from pyprivface.visit import Visit

__all__ = [
    "Capture",
    "Encoder",
    "Gallery",
    "Key",
    "Match",
    "Packet",
    "PersonalKey",
    "PrivFaceError",
    "Profile",
    "PublicKey",
    "Release",
    "Signature",
    "Visit",
]

_HOMES = {
    "Key": "sealing.keys",
    "Match": "gallery",
    "Packet": "sealing.packet",
    "PersonalKey": "sealing.personal",
    "PublicKey": "sealing.keys",
    "Signature": "sealing.signature",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a program loads only the libraries that it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'pyprivface' has no attribute {name!r}")
    return getattr(import_module(f"pyprivface.{_HOMES.get(name, name.lower())}"), name)


def __dir__() -> list[str]:
    return __all__
