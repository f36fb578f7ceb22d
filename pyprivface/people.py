"""Labelled photos: a folder with one subfolder for each person."""

from __future__ import annotations  # so that inspect.signature needs no name that only mypy imports

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import each_photo
from pyprivface.errors import InputError, PhotoError
from pyprivface.files import StrPath
from pyprivface.progress import track

if TYPE_CHECKING:
    from pyprivface.capture import Choice, Detector

# What cameras, editors and file managers leave beside photos. Any other file is tried, whatever its name.
STRAY_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
STRAY_SUFFIXES = {
    ".aae",
    ".csv",
    ".db",
    ".ini",
    ".json",
    ".lnk",
    ".md",
    ".mov",
    ".mp4",
    ".txt",
    ".xml",
    ".xmp",
}


def photos_in(folder: Path) -> list[Path]:
    """The files in and below a folder, without hidden ones and strays."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.suffix.lower() not in STRAY_SUFFIXES
        and not any(map(_is_stray, path.relative_to(folder).parts))
    )


def _is_stray(name: str) -> bool:
    return name.startswith(".") or name.lower() in STRAY_NAMES


def list_photos(folder: StrPath) -> list[tuple[str, Path]]:
    """(name, path) for each photo. Names are in Unicode NFC, however the file system spells them."""
    folder = Path(folder)
    people = (
        sorted(p for p in folder.iterdir() if p.is_dir() and not _is_stray(p.name)) if folder.is_dir() else []
    )
    photos = [(unicodedata.normalize("NFC", p.name), path) for p in people for path in photos_in(p)]
    if not photos:
        raise InputError(
            f"{folder} {'holds no people' if folder.is_dir() else 'is not a folder'}. "
            "Give each person a subfolder of photos: FOLDER/NAME/photo.jpg."
        )
    return photos


@dataclass(frozen=True, eq=False, repr=False)
class People:
    crops: NDArray[np.uint8]  # (N, 112, 112, 3)
    labels: NDArray[np.int64]  # (N,), indices into names
    names: list[str]
    paths: list[Path]
    skipped: list[tuple[Path, str]]  # with the reason


def load_people(folder: StrPath, detector: Detector, face: Choice = "central") -> People:
    """Align every photo of a labelled folder. Photos that cannot be used are listed in `skipped`."""
    photos = list_photos(folder)
    crops = np.empty((len(photos), 112, 112, 3), np.uint8)
    owners: list[str] = []
    paths, skipped = [], []
    results = each_photo(lambda photo: detector.crop(photo[1], face), photos)
    for (name, path), crop in zip(photos, track(results, "Aligning faces", len(photos)), strict=True):
        if isinstance(crop, PhotoError):
            skipped.append((path, str(crop)))
            continue
        crops[len(owners)] = crop
        owners.append(name)
        paths.append(path)
    if not owners:
        raise InputError(f"No photo in {folder} can be used. The first, {skipped[0][0]}: {skipped[0][1]}")
    names, labels = np.unique(owners, return_inverse=True)
    return People(crops[: len(owners)], labels, names.tolist(), paths, skipped)
