"""The share of ordinary photos that capture refuses, by the lightness of the face.

    python bench/refusals.py FOLDER [FOLDER ...]

Lightness is the median grey of the middle of the face, as photographed. It stands in for skin tone, and is
also moved by exposure.
"""

import sys
from collections import Counter

import numpy as np

from pyprivface import samples
from pyprivface.batches import each_photo
from pyprivface.capture import Detector
from pyprivface.capture.photo import decode
from pyprivface.errors import PoorPhotoError
from pyprivface.people import list_photos

GROUPS = 5


def judge(path):
    """The face's lightness, and the problem if there is one."""
    photo, problem = decode(path), None
    try:
        faces = [detector.choose(photo, "central").face]
    except PoorPhotoError as error:
        faces, problem = error.faces, error.problem
    x, y, width, height = faces[0].box if faces else (0, 0, *photo.shape[1::-1])
    middle = photo[int(y + height / 3) : int(y + 0.7 * height), int(x + width / 5) : int(x + 0.8 * width)]
    return np.median(middle @ [0.299, 0.587, 0.114]), problem


if __name__ == "__main__":
    detector = Detector(samples.detector())
    results = sorted(
        each_photo(judge, [path for folder in sys.argv[1:] for _, path in list_photos(folder)]),
        key=lambda result: result[0],
    )
    print(f"{len(results):,} photos:", dict(Counter(problem for _, problem in results if problem)))
    for group in np.array_split(np.array(results, object), GROUPS):
        refused = sum(map(bool, group[:, 1]))
        print(f"lightness {group[0, 0]:.0f} to {group[-1, 0]:.0f}: {refused} of {len(group):,} refused")
