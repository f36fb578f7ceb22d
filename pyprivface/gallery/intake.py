"""Files to signatures. A file is a photo, a sealed packet or a sealed signature, whatever its name."""

import hashlib
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from pyprivface.capture import Capture, Face
from pyprivface.encoder import Encoder
from pyprivface.errors import (
    FormatError,
    InputError,
    MismatchError,
    PhotoError,
    SealError,
    UnreadablePhotoError,
)
from pyprivface.gallery.errors import WrongEncoderError
from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.values import Expiry, clean_name, expiry_moment
from pyprivface.keys import Key
from pyprivface.packet import Packet
from pyprivface.people import each_photo
from pyprivface.progress import track
from pyprivface.release import Release
from pyprivface.sealing import unseal_any
from pyprivface.signature import Signature

MAX_FILE_BYTES = 1 << 29
_BATCH = 128  # files to a transaction: an interrupted run keeps what it has done

# What can be wrong with one file. Anything else, such as a full disk, stops the run.
_FILE_ERRORS = (PhotoError, SealError, FormatError, MismatchError, InputError)


@dataclass
class Enrolment:
    added: int = 0
    known: int = 0  # enrolled before, under the same name
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason


class Intake:
    """With a challenge, only data sealed with it is taken: a plain photo is bound to nothing."""

    def __init__(self, release: Release, key: Key, *, face: Face = "only", challenge: bytes = b"") -> None:
        self._release, self._key, self._face, self._challenge = release, key, face, challenge

    @cached_property
    def _capture(self) -> Capture:
        return Capture(self._release)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._release)

    def signature(self, path: Path) -> Signature:
        return self._from_bytes(_read(path), path)

    def enroll(
        self, gallery: Gallery, files: Sequence[tuple[str, Path]], expires: Expiry | None = None
    ) -> Enrolment:
        """Enrol (name, file) pairs, as people.list_photos gives them. Files seen before cost no encoding."""
        if expires is not None:
            expiry_moment(expires)

        def prepare(file: tuple[str, Path]) -> tuple[str, bytes, Signature | None] | str:
            try:
                name, data = clean_name(file[0]), _read(file[1])
                source = hashlib.sha256(data).digest()
                return (
                    name,
                    source,
                    None if gallery.has_source(name, source) else self._from_bytes(data, file[1]),
                )
            except _FILE_ERRORS as error:
                return str(error)

        report = Enrolment()
        results = zip(files, track(each_photo(prepare, files), "Enrolling", len(files)), strict=True)
        while batch := list(islice(results, _BATCH)):
            report.skipped += [(path, result) for (_, path), result in batch if isinstance(result, str)]
            usable = [result for _, result in batch if isinstance(result, tuple)]
            added = 0
            if new := [result for result in usable if result[2] is not None]:
                names, sources, signatures = zip(*new, strict=True)
                added = gallery.enroll_many(names, signatures, sources=sources, expires=expires)
            if expires is not None:
                gallery.expire({name for name, _, signature in usable if signature is None}, expires)
            report.added += added
            report.known += len(usable) - added
        return report

    def _from_bytes(self, data: bytes, path: Path) -> Signature:
        try:
            opened = unseal_any(data, self._key, self._challenge)
        except SealError as unsealing:
            if self._challenge:
                raise
            try:
                opened = self._capture.protect(data, self._face)
            except UnreadablePhotoError:
                if (mimetypes.guess_type(path)[0] or "").startswith("image/"):
                    raise
                raise SealError(f"This is no readable photo, and cannot be unsealed. {unsealing}") from None
        if isinstance(opened, Packet):
            return self._encoder.encode(opened)
        if (opened.fingerprint, opened.vector.size) != (self._release.fingerprint, self._release.dimension):
            raise WrongEncoderError("signature", opened.fingerprint.hex(), self._release.fingerprint.hex())
        return opened


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = b"" if (large := path.stat().st_size > MAX_FILE_BYTES) else file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise UnreadablePhotoError(f"Cannot read it: {error.strerror}. Check the path.") from None
    if large:
        raise UnreadablePhotoError("It is over 512 MiB. Scale the photo down.")
    return data
