"""People who are no strangers to the rest: one person under two names, twins, and forged signatures."""

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.labels import first_rows
from pyprivface.thresholds.tail import closeness_of

Floats = NDArray[np.float32]

_MIN_PEOPLE = 8
_MAX_HUBS = 3
_BLOCK = 512  # people whose scores are held at once


def ordinary(vectors: Floats, offsets: Floats, labels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which rows to measure on: not the few people who resemble everyone, nor one of each of a few doubles.

    `labels` are 0, 1, 2, ... Each person is judged by their first row.
    """
    firsts = first_rows(labels)
    vectors, offsets, people = vectors[firsts], offsets[firsts], len(firsts)
    keep = np.ones(people, bool)
    if people < _MIN_PEOPLE:
        return keep[labels]
    # One forged signature can be the closest to all.
    nearest, best = _closest(vectors, offsets, keep)
    named = np.bincount(nearest, minlength=people)
    hubs = np.argsort(-named)[: min(_MAX_HUBS, people // 8)]
    keep[hubs[named[hubs] > max(4 + 2 * np.log(people), 0.05 * people) * min(1, people / 20)]] = False
    if not keep.all():
        nearest, best = _closest(vectors, offsets, keep)

    # A double lies far beyond the others' closest, and is so for both.
    middle, upper = np.quantile(best[keep], [0.4, 0.8])
    doubles = np.flatnonzero(keep & (best > upper + 4 * (upper - middle)))
    for person in doubles[np.argsort(-best[doubles])][: 2 * max(3, people // 30)]:
        keep[person] = not keep[nearest[person]]
    return keep[labels]


def _closest(
    vectors: Floats, offsets: Floats, among: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
    """Each person's closest other one, and their closeness."""
    nearest, best = [], []
    for start in range(0, len(vectors), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(vectors)))
        scores = vectors[rows] @ vectors.T - offsets - offsets[rows, None]
        scores[:, ~among] = scores[np.arange(len(rows)), rows] = -1
        nearest.append(scores.argmax(1))
        best.append(scores.max(1))
    return np.concatenate(nearest), closeness_of(np.concatenate(best))
