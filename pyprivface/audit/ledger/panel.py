"""The panel: the people and photos that a ledger is fixed to. A photo is known by its digest alone."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.attackers.evidence import unit
from pyprivface.audit.errors import AuditError, LedgerError
from pyprivface.audit.split import Indices, Split, by_label
from pyprivface.batches import each_photo, spread_evenly
from pyprivface.capture.photo import decode
from pyprivface.errors import PhotoError
from pyprivface.files import StrPath
from pyprivface.people import People, list_photos
from pyprivface.progress import track

MAX_PHOTOS_EACH = 50
MAX_PHOTOS = 500_000
_NEAR_DUPLICATE = 0.99  # correlation of thumbnails
_THUMBNAIL = (24, 24)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@dataclass(frozen=True)
class Photos:
    """The labelled photos at hand. `image(i)` is photo i as the audited model sees it."""

    names: Sequence[str]
    paths: Sequence[Path]
    image: Callable[[int], NDArray[np.uint8]]
    skipped: Sequence[Path] = field(default_factory=list)  # present, but no face was found

    def __post_init__(self) -> None:
        if len(self.paths) > MAX_PHOTOS:
            raise AuditError(
                f"An audit takes at most {MAX_PHOTOS:,} photos. Give it a random sample of people."
            )

    @classmethod
    def whole(cls, folder: StrPath) -> Self:
        names, paths = zip(*list_photos(folder), strict=True)
        return cls(names, paths, lambda row: decode(paths[row]))

    @classmethod
    def aligned(cls, people: People) -> Self:
        names = [people.names[label] for label in people.labels]
        return cls(names, people.paths, people.crops.__getitem__, [path for path, _ in people.skipped])

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each digest's first row, or -1 for a skipped photo."""
        found: dict[str, int] = {}
        for row, path in enumerate([*self.paths, *self.skipped]):
            if row < len(self.paths) or path.is_file():
                found.setdefault(file_digest(path), row if row < len(self.paths) else -1)
        return found

    def by_person(self) -> list[list[tuple[str, int]]]:
        """(digest, row) of each person's distinct photos, for people who have two or more."""
        people: dict[str, list[tuple[str, int]]] = {}
        for digest, row in self.rows.items():
            if row >= 0:
                people.setdefault(self.names[row], []).append((digest, row))
        return [photos for photos in people.values() if len(photos) > 1]


def _near_duplicates(thumbnails: NDArray[np.float32]) -> Indices:
    """For each of one person's photos, the first of the chain of look-alike frames that it is in."""
    vectors = unit(thumbnails - thumbnails.mean(1, keepdims=True))
    groups = np.arange(len(vectors))
    for first, second in np.argwhere(np.triu(vectors @ vectors.T > _NEAR_DUPLICATE, 1)):
        low, high = sorted(groups[[first, second]])
        groups[groups == high] = low
    return groups


@dataclass(frozen=True)
class Panel:
    digests: list[str]  # of the split's photos
    split: Split
    unused: list[str]  # of photos that were there and could not serve

    @classmethod
    def gather(cls, photos: Photos) -> Self:
        """Everyone with two distinct photos: one for the attacker to know, one to be asked about."""

        def thumbnail(row: int) -> NDArray[np.float32]:
            return cv2.resize(photos.image(row), _THUMBNAIL, interpolation=cv2.INTER_AREA).astype("f").ravel()

        people = [spread_evenly(mine, at_most=MAX_PHOTOS_EACH) for mine in photos.by_person()]
        thumbnails = iter(each_photo(thumbnail, (row for mine in people for _, row in mine)))
        digests: list[str] = []
        labels: list[int] = []
        groups: list[int] = []
        for mine in track(people, "Looking for repeated frames"):
            read = {digest: next(thumbnails) for digest, _ in mine}
            usable = {digest: pixels for digest, pixels in read.items() if not isinstance(pixels, PhotoError)}
            if len(usable) > 1 and (chains := _near_duplicates(np.stack(list(usable.values())))).any():
                labels += [labels[-1] + 1 if labels else 0] * len(usable)
                groups += (len(digests) + chains).tolist()
                digests += usable
        if not labels or labels[-1] == 0:
            raise AuditError(
                "An audit needs at least two people with two different photos each; copies and "
                "near-identical frames count as one. Add photos to the labelled folder."
            )
        split = Split.deal(np.array(labels), np.array(groups))
        return cls(digests, split, sorted(photos.rows.keys() - digests))

    def locate(self, photos: Photos) -> Indices:
        """The row in `photos` of each of the split's photos: -1 where this detector finds no face."""
        remedy = "Use the photos that the ledger began with, or start another ledger with --ledger."
        if missing := sum(digest not in photos.rows for digest in self.digests):
            raise LedgerError(
                f"The ledger is fixed to a different set of people or photos: {missing} of its "
                f"{len(self.digests)} photos are missing here or were edited. {remedy}"
            )
        known = {*self.digests, *self.unused}
        if new := sum(known.isdisjoint(digest for digest, _ in mine) for mine in photos.by_person()):
            raise LedgerError(
                f"The ledger is fixed to a different set of people: {new} here are new. {remedy}"
            )
        rows = np.array([photos.rows[digest] for digest in self.digests])
        names = [{photos.names[r] for r in rows[run] if r >= 0} for run in by_label(self.split.labels)]
        if max(map(len, names)) > 1 or len(set().union(*names)) < sum(map(len, names)):
            raise LedgerError(f"Photos have moved between people since the ledger began. {remedy}")
        return rows
