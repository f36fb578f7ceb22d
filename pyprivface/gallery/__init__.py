"""Named signatures under encryption, and exact search over them."""

from pyprivface.gallery.errors import (
    DamagedGalleryError,
    GalleryError,
    StoreError,
    UnknownPersonError,
    WrongEncoderError,
    WrongKeyError,
)
from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.values import Match, Person

__all__ = [
    "DamagedGalleryError",
    "Gallery",
    "GalleryError",
    "Match",
    "Person",
    "StoreError",
    "UnknownPersonError",
    "WrongEncoderError",
    "WrongKeyError",
]
