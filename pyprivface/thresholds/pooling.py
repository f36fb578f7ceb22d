"""Scoring several signatures of one person together.

Their mean, brought back to length 1, has less noise, and so lies closer to strangers too. The mean as it is
scores the average of the single cosines, whose tail among strangers is no heavier than theirs, but gives away
part of the gain. So a pool's cosines are scaled by its coherence, the length of the mean, to a power between
0 and 1: the least at which strangers reach a threshold no more often than against one photo.

The rarest scores owe most to the luck of two single photos, which pooling averages away. So the power is
measured at a common rate, and a share of the scaling is given back for each tenfold rarer one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.labels import rank_within

Floats = NDArray[np.float32]

USUAL_POWER = 0.8  # where it cannot be measured: more than any encoder has needed
_PHOTOS, _MAX_PEOPLE, _MAX_STRANGERS = 3, 400, 2000  # in each pool that is measured; pools; single photos
_MIN_PEOPLE = 10
COMMON_RATE = 0.01
_PAIRS_ABOVE = 100  # for a rare score to count as measured
_MAX_RELIEF = 0.25


class Pools(NamedTuple):
    vectors: Floats  # of length 1
    coherences: Floats

    @classmethod
    def of_means(cls, means: Floats) -> Pools:
        lengths = np.sqrt(np.einsum("nd,nd->n", means, means))
        if (abs(lengths - 1) < 1e-4).all():  # single signatures need no copy
            return cls(means, np.ones_like(lengths))
        return cls(means / np.maximum(lengths, 1e-9)[:, None], np.minimum(lengths, 1))

    def scaled(self, power: float) -> Floats:
        """What is compared."""
        if (self.coherences == 1).all():
            return self.vectors
        return self.vectors * self.coherences[:, None] ** np.float32(power)


def pool(vectors: Floats, labels: NDArray[np.intp]) -> Pools:
    """A pool for each of the labels, which are 0, 1, 2, ... A vector may be a mean itself."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = counts.cumsum() - counts
    sums = vectors[order[starts]]
    for person in np.flatnonzero(counts > 8):
        sums[person] = vectors[order[starts[person] : starts[person] + counts[person]]].sum(0)
    for rank in range(1, min(int(counts.max()), 8)):
        more = np.flatnonzero((counts > rank) & (counts <= 8))
        sums[more] += vectors[order[starts[more] + rank]]
    return Pools.of_means(sums / counts[:, None].astype(np.float32))


class Pooling(NamedTuple):
    power: float = USUAL_POWER
    relief: float = 0.0


def fit_pooling(
    vectors: Floats, labels: NDArray[np.intp], offsets: Callable[[Floats], Floats]
) -> Pooling | None:
    """From labelled single signatures, if enough people have several."""
    ranks = rank_within(labels)
    several = np.flatnonzero(np.bincount(labels) > 1)[:_MAX_PEOPLE]
    if len(several) < _MIN_PEOPLE:
        return None
    rows = np.flatnonzero(np.isin(labels, several) & (ranks < _PHOTOS))
    strangers = np.argsort(ranks, kind="stable")[:_MAX_STRANGERS]
    others, other_offsets = vectors[strangers].T, offsets(vectors[strangers])
    rates = np.array([COMMON_RATE, min(_PAIRS_ABOVE / (len(several) * len(strangers)), COMMON_RATE)])

    def high_scores(enrolled: Floats, people: NDArray[np.intp]) -> NDArray[np.float64]:
        scores = enrolled @ others - offsets(enrolled)[:, None] - other_offsets
        return np.quantile(scores[people[:, None] != labels[strangers]], 1 - rates)

    pools = pool(vectors[rows], np.searchsorted(several, labels[rows]))
    unscaled, averaged = (high_scores(pools.scaled(power), several) for power in (0, 1))
    common, rare = (unscaled - high_scores(vectors[rows], labels[rows])) / np.maximum(
        unscaled - averaged, 1e-9
    )
    luck = 0.5 / len(several) ** 0.5
    power = float(np.clip(max(common, rare) + luck, 0.01, 1))
    tenfolds = max(np.log10(rates[0] / rates[1]), 1)
    return Pooling(power, float(np.clip((common - rare - luck) / tenfolds / power, 0, _MAX_RELIEF)))
