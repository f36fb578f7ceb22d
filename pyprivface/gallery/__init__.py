"""Named signatures under encryption, and exact search over them.

gallery  folder  migration  backups  rotation     what programs call
matching                                          scores and matches
enrolment  screening  outsiders  faces  names     what may be enrolled, and under which name
replica  change  index                            the copy in memory, and one transaction's edits
annex                                             a service's tokens and record, beside the gallery
vault  header  rows  erasures                     the encrypted format
store  sqlite  postgres                           numbered blobs in a database
"""

from pyprivface.gallery.backups import Restored, exists, restore
from pyprivface.gallery.enrolment import Admission
from pyprivface.gallery.errors import (
    BusyError,
    DamagedGalleryError,
    DuplicateFaceError,
    ErasedPersonError,
    ForeignBackupError,
    GalleryError,
    NameTakenError,
    NoGalleryError,
    OtherPersonError,
    PersonalKeyError,
    PlaceTakenError,
    ReadOnlyError,
    RefusedFaceError,
    RolledBackError,
    StoreError,
    UnknownPersonError,
    WrongEncoderError,
    WrongKeyError,
)
from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.migration import Migration
from pyprivface.gallery.values import Match, Person

__all__ = [
    "Admission",
    "BusyError",
    "DamagedGalleryError",
    "DuplicateFaceError",
    "ErasedPersonError",
    "ForeignBackupError",
    "Gallery",
    "GalleryError",
    "Match",
    "Migration",
    "NameTakenError",
    "NoGalleryError",
    "OtherPersonError",
    "Person",
    "PersonalKeyError",
    "PlaceTakenError",
    "ReadOnlyError",
    "RefusedFaceError",
    "Restored",
    "RolledBackError",
    "StoreError",
    "UnknownPersonError",
    "WrongEncoderError",
    "WrongKeyError",
    "exists",
    "restore",
]
