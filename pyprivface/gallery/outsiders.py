"""Finding the photos that are clearly not the person of the others.

The measure is a photo's mean score with a group of photos, against the scores of strangers. So it holds
behind any backbone, and one lucky score lets no outsider in.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import spread_evenly
from pyprivface.gallery.faces import MAX_COMPARED, Faces
from pyprivface.release import Release

# A score that strangers reach more often than this is no sign of being the same person. Chosen on CFP and
# on LFW's training people; bench/gallery_mistakes.py measures what it costs and catches.
_STRANGER_RATE = 0.075
# Thresholds from few people overstate how often strangers reach a score, by about
# exp(_OVERSTATED / sqrt(people)). That is the safe side for a match, but here it would refuse honest photos.
_OVERSTATED, _HIGHEST_RATE = 6.0, 0.3


def stranger_level(release: Release, *, locked: bool = False) -> float:
    people = release.manifest.get("calibration", {}).get("people") or math.inf
    rate = _STRANGER_RATE * math.exp(_OVERSTATED / math.sqrt(people))
    thresholds = release.thresholds.for_locked() if locked else release.thresholds
    return thresholds.threshold(min(rate, _HIGHEST_RATE))


def belonging(new: Faces, enrolled: Faces | None, level: float) -> NDArray[np.bool_]:
    """Which of one name's new photos show the enrolled person or, for a new name, the most frequent one.

    If two people are equally frequent, nothing tells whose name it is, and no photo belongs.
    """
    sampled = spread_evenly(np.arange(len(new)), at_most=MAX_COMPARED)
    faces = new[sampled] if enrolled is None else Faces.join([enrolled.sample(), new[sampled]])
    trusted = len(faces) - len(sampled)
    groups = _groups(faces.scores(faces), trusted, level)
    sizes = np.bincount(groups)
    if not trusted and np.count_nonzero(sizes == sizes.max()) > 1:
        return np.zeros(len(new), bool)
    person = groups == (groups[0] if trusted else sizes.argmax())
    belongs = new.scores(faces[person]).mean(axis=1) >= level
    belongs[sampled] = person[trusted:]
    return belongs


def _groups(scores: NDArray[np.float32], trusted: int, level: float) -> NDArray[np.intp]:
    """A label for each face, by average linkage down to `level`. The first `trusted` start as one group."""
    labels = np.arange(len(scores))
    labels[:trusted] = 0
    if scores.min() >= level:
        return np.zeros_like(labels)
    while len(present := np.unique(labels)) > 1:
        members = labels == present[:, None]
        shares = members / members.sum(axis=1, keepdims=True)
        means = shares @ scores @ shares.T
        np.fill_diagonal(means, -np.inf)
        if means.max() < level:
            break
        one, other = np.unravel_index(means.argmax(), means.shape)
        labels[members[other]] = present[one]
    return labels
