"""Score normalisation without anyone's signature.

Some faces resemble many others, and they cause most false matches. The usual remedy compares each face
with a cohort of real signatures, which a release must not hold. Means of similar people work as well.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyprivface._native import SearchBlock, SearchBlocks, largest_dots
from pyprivface.thresholds.pooling import pool

Floats = NDArray[np.float32]

MIN_PEOPLE = 300  # for a release: with fewer, the means describe the folder rather than faces at large
MIN_CLUSTER = 8  # people in each mean
MAX_CLUSTERS = 96
WEIGHT = 0.35  # of a face's crowding, in its offset
_FOLDS = 5
_NEIGHBOURS, _NEIGHBOURS_FLOOR_SHARE = 3, 0.45


@dataclass(frozen=True, eq=False)
class Cohort:
    means: Floats  # (clusters, d); no rows for plain cosines
    floor: float  # a face unlike all of the means, such as a blurred one, gains nothing from being so
    weight: float = WEIGHT

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 0), np.float32), 0.0)

    @classmethod
    def fit(cls, vectors: Floats, labels: NDArray[np.intp], floor_share: float = 0.05) -> tuple[Self, Floats]:
        """The cohort, and each vector's offset under a cohort that left its person out, as a stranger's."""
        people = pool(vectors, labels).vectors
        rng = np.random.default_rng(0)
        count = min(MAX_CLUSTERS, len(people) // (2 * MIN_CLUSTER))
        fold = rng.permutation(len(people)) % _FOLDS
        nearest = np.empty(len(vectors), np.float32)
        for held in range(_FOLDS):
            rows = fold[labels] == held
            nearest[rows] = largest_dots(vectors[rows], _cluster(people[fold != held], count, rng))
        floor = float(np.quantile(nearest, floor_share))
        return cls(_cluster(people, count, rng), floor), WEIGHT * np.maximum(nearest - floor, 0)

    def offsets(self, vectors: Floats) -> Floats:
        if not len(self.means):
            return np.zeros(len(vectors), np.float32)
        return self.weight * np.maximum(
            largest_dots(np.asarray(vectors, np.float32), self.means) - self.floor, 0
        )


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A gallery's members as their own cohort, which says far more than the few means of so few people.

    A face's closest member may be the person themself, and so never counts. This is never stored.
    """

    members: SearchBlocks
    floor: float

    @classmethod
    def fit(cls, vectors: Floats, labels: NDArray[np.intp]) -> tuple[Self, Floats]:
        """The cohort, and each vector's offset as a stranger's: without their own person and one more."""
        people = pool(vectors, labels).vectors
        block = SearchBlock(people, np.zeros(len(people), np.float32), np.arange(len(people), dtype=np.int64))
        members = SearchBlocks((block,))
        crowding = _crowding(members, vectors, skipped=2)
        floor = float(np.quantile(crowding, _NEIGHBOURS_FLOOR_SHARE))
        return cls(members, floor), WEIGHT * np.maximum(crowding - floor, 0)

    def offsets(self, vectors: Floats) -> Floats:
        return WEIGHT * np.maximum(_crowding(self.members, vectors, skipped=1) - self.floor, 0)


def _crowding(members: SearchBlocks, vectors: Floats, *, skipped: int) -> Floats:
    """The mean cosine to the closest few members, after the very closest are skipped."""
    cosines, _, _ = members.search(np.ascontiguousarray(vectors, np.float32), skipped + _NEIGHBOURS, 1)
    return cosines[:, skipped:].mean(1)


def _cluster(people: Floats, count: int, rng: np.random.Generator) -> Floats:
    """k-means that dissolves any cluster of fewer than MIN_CLUSTER people."""
    means = people[rng.choice(len(people), count, replace=False)]
    for step in range(16):
        member = (people @ means.T - (means**2).sum(1) / 2).argmax(1) == np.arange(len(means))[:, None]
        member = member[member.sum(1) >= min(1 + 2 * step // 3, MIN_CLUSTER)].astype(np.float32)
        means = member @ people / member.sum(1, keepdims=True)
    return means
