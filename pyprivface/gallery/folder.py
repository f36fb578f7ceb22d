"""Enrolling many files, so that a bad one stops nothing and a second run adds nothing."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyprivface.batches import each_photo
from pyprivface.errors import FormatError, InputError, MismatchError, PhotoError, SealError
from pyprivface.files import StrPath
from pyprivface.gallery.errors import ErasedPersonError
from pyprivface.gallery.gallery import Gallery
from pyprivface.gallery.names import clean_name, visible_part
from pyprivface.gallery.values import Expiry, expiry_moment
from pyprivface.intake import Intake, read_input
from pyprivface.people import STRAY_NAMES, list_photos, photos_in
from pyprivface.progress import track
from pyprivface.sealing.signature import Signature

# Files to a transaction: an interrupted run keeps what it has done. A person's files stay together, since
# they are judged by each other, unless there are very many.
_BATCH, _LONGEST_BATCH = 128, 1024

# What can be wrong with one file. Anything else, such as a full disk, stops the run.
_FILE_ERRORS = (PhotoError, SealError, FormatError, MismatchError, InputError)


@dataclass
class Enrolment:
    added: int = 0
    known: int = 0  # enrolled before, under the same name
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # with the reason
    erased: list[str] = field(default_factory=list)  # left out, because they were forgotten or expired
    without_signature: list[str] = field(default_factory=list)  # everyone else who is still not enrolled
    outside: list[Path] = field(default_factory=list)  # files in no person's folder


class _File(NamedTuple):
    name: str
    path: Path
    source: bytes = b""
    signature: Signature | None = None  # None if the file is known or has a fault
    fault: str = ""
    erased: bool = False


def enroll_folder(
    gallery: Gallery, intake: Intake, folder: StrPath, *, expires: Expiry | None = None, insist: bool = False
) -> Enrolment:
    """Enrol FOLDER/NAME/photo.jpg, and also report empty subfolders and files that lie in none."""
    folder = Path(folder)
    files = list_photos(folder)
    report = enroll_files(gallery, intake, files, expires=expires, insist=insist)
    used = {path.relative_to(folder).parts[0] for _, path in files}
    for entry in sorted(folder.iterdir()):
        stray = entry.name.startswith(".") or entry.name.lower() in STRAY_NAMES
        if entry.is_dir() and not stray and entry.name not in used:
            _note_absence(gallery, entry.name, report)
    report.outside = [path for path in photos_in(folder) if path.parent == folder]
    return report


def enroll_files(
    gallery: Gallery,
    intake: Intake,
    files: Sequence[tuple[str, Path]],
    *,
    expires: Expiry | None = None,
    insist: bool = False,
    by_name: bool = False,
) -> Enrolment:
    """Enrol (name, file) pairs, as people.list_photos gives them. Files seen before cost no encoding.

    Whoever was forgotten or has expired stays out, and `expires` is only for the people who are new,
    unless `by_name` says that someone chose each of these people.
    """
    if expires is not None:
        expiry_moment(expires)

    def prepare(file: tuple[str, Path]) -> _File:
        name, path = file
        try:
            clean_name(name)
            if not by_name and gallery.was_erased(name):
                return _File(name, path, erased=True)
            data = read_input(path)
            source = hashlib.sha256(data).digest() + (intake.personal_key.id if intake.personal_key else b"")
            signature = None if gallery.has_source(name, source) else intake.signature(path, data)
            return _File(name, path, source, signature)
        except _FILE_ERRORS as error:
            return _File(name, path, fault=str(error))

    people: dict[str, list[tuple[str, Path]]] = {}
    for file in files:
        people.setdefault(visible_part(str(file[0])), []).append(file)
    in_order = [file for own in people.values() for file in own]
    prepared = track(each_photo(prepare, in_order), "Enrolling", len(files))

    report, erased = Enrolment(), set[str]()
    for batch in _batches(file for file in prepared if isinstance(file, _File)):
        erased |= {visible_part(file.name) for file in batch if file.erased}
        batch = [file for file in batch if visible_part(str(file.name)) not in erased]
        new = [file for file in batch if file.signature is not None]
        admission = gallery.enroll_each(
            [file.name for file in new],
            [file.signature for file in new if file.signature is not None],
            sources=[file.source for file in new],
            expires=expires,
            insist=insist,
            by_name=by_name,
        )
        report.skipped += [(file.path, file.fault) for file in batch if file.fault]
        for row, error in sorted(admission.refused.items()):
            if isinstance(error, ErasedPersonError):
                erased.add(visible_part(new[row].name))
            else:
                report.skipped.append((new[row].path, str(error)))
        known = [file for file in batch if file.signature is None and not file.fault]
        if by_name and expires is not None:
            gallery.expire({file.name for file in known}, expires)
        report.added += admission.added
        report.known += len(known) + len(new) - len(admission.refused) - admission.added

    for visible, ((name, _), *_) in people.items():
        if visible in erased:
            report.erased.append(name)
        else:
            _note_absence(gallery, name, report, by_name=by_name)
    return report


def _batches(files: Iterable[_File]) -> Iterator[list[_File]]:
    batch: list[_File] = []
    for file in files:
        if len(batch) >= _LONGEST_BATCH or (len(batch) >= _BATCH and file.name != batch[-1].name):
            yield batch
            batch = []
        batch.append(file)
    if batch:
        yield batch


def _note_absence(gallery: Gallery, name: str, report: Enrolment, *, by_name: bool = False) -> None:
    with suppress(InputError):  # a folder's name may be no name at all
        if name in gallery:
            return
        if not by_name and gallery.was_erased(name):
            report.erased.append(name)
            return
    report.without_signature.append(name)
