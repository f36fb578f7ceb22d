"""Read Market-1501, CUHK03 or any identity folders as 128x64 images with labels and tracks."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.errors import AuditError
from pyprivface.audit.split import WITH_EXPOSURE, Indices
from pyprivface.capture.photo import decode
from pyprivface.people import list_photos
from pyprivface.progress import track

HEIGHT, WIDTH = 128, 64
TRACK_GAP = 50  # frames, or two seconds: closer sightings by one camera are near-duplicates

# Market-1501: 0002_c1s1_000451_03.jpg. CUHK03 (new protocol): 0001_c1_1.png.
_FLAT_NAME = re.compile(r"(\d+)_(c\d+(?:s\d+)?)_(\d+)(_\d+)?\.(?:jpe?g|png)", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    images: NDArray[np.uint8]  # (N, 128, 64, 3) RGB
    labels: Indices
    tracks: Indices


def _sightings(folder: Path) -> list[tuple[str, str, int, Path]]:
    """(person, camera, frame, path), sorted. Without frame numbers every photo stands alone."""
    if (folder / "bounding_box_train").is_dir():
        folder /= "bounding_box_train"
    named = [(match, path) for path in folder.glob("*") if (match := _FLAT_NAME.fullmatch(path.name))]
    if not named:
        return [(name, str(path), 0, path) for name, path in list_photos(folder)]
    return sorted(
        (match[1], match[2] if match[4] else path.name, int(match[3]), path)
        for match, path in named
        if int(match[1])  # Market's person 0000 is clutter
    )


def load_dataset(folder: Path) -> Dataset:
    """The people who have a photo for each of the four roles."""
    sightings = _sightings(folder)
    counts = Counter(person for person, *_ in sightings)
    sightings = [row for row in sightings if counts[row[0]] >= len(WITH_EXPOSURE)]
    if len({row[0] for row in sightings}) < 2:
        raise AuditError(
            f"{folder} has fewer than two people with four photos each. Give a Market-1501 or "
            "CUHK03 folder that holds bounding_box_train, or one folder of photos a person."
        )
    people, cameras, frames, paths = (np.array(column) for column in zip(*sightings, strict=True))
    breaks = (people[1:] != people[:-1]) | (cameras[1:] != cameras[:-1])
    breaks |= np.diff(frames) > TRACK_GAP
    images = np.empty((len(paths), HEIGHT, WIDTH, 3), np.uint8)
    for image, path in zip(images, track(paths, "Reading images"), strict=True):
        image[:] = cv2.resize(decode(path), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    labels = np.unique(people, return_inverse=True)[1]
    return Dataset(images, labels, np.concatenate([[0], np.cumsum(breaks)]))
