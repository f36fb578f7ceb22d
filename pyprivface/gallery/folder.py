"""Enrolling many files, so that a bad one stops nothing and a second run adds nothing."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from pyprivface.batches import each_photo
from pyprivface.errors import FormatError, InputError, MismatchError, PhotoError, SealError
from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.values import Expiry, clean_name, expiry_moment
from pyprivface.intake import Intake, read_input
from pyprivface.progress import track
from pyprivface.sealing.signature import Signature

_BATCH = 128  # files to a transaction: an interrupted run keeps what it has done

# What can be wrong with one file. Anything else, such as a full disk, stops the run.
_FILE_ERRORS = (PhotoError, SealError, FormatError, MismatchError, InputError)


@dataclass
class Enrolment:
    added: int = 0
    known: int = 0  # enrolled before, under the same name
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason


def enroll_files(
    gallery: Gallery, intake: Intake, files: Sequence[tuple[str, Path]], *, expires: Expiry | None = None
) -> Enrolment:
    """Enrol (name, file) pairs, as people.list_photos gives them. Files seen before cost no encoding."""
    if expires is not None:
        expiry_moment(expires)

    def prepare(file: tuple[str, Path]) -> tuple[str, bytes, Signature | None] | str:
        try:
            name, data = clean_name(file[0]), read_input(file[1])
            source = hashlib.sha256(data).digest()
            return name, source, None if gallery.has_source(name, source) else intake.signature(file[1], data)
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
