"""The chance that one stranger reaches a score against one signature, as a table that errs high.

Closeness, -log(1 - score), is nearly normal between strangers: against the normal deviate z of the rate
it gives a line that bends upwards a little. So the table is measured as far as the data goes, and then
continues that line, bending as the signatures of CFP and of LFW's training people do.
bench/open_set.py checks it on other people.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.float64]

ENOUGH_PAIRS = 20  # of people above a score, for its rate to count as measured
# Beyond the data, the slope grows by twice the bend for each unit of z: faster among look-alikes.
_BEND, _LOOK_ALIKE_BEND, _LOOK_ALIKES_FROM = 0.06, 0.15, 2.75
_SLOPE_SPAN = 1.5  # in z
_SIGMAS = 1.645  # a one-sided 95% margin for the luck of the sample
_PERSON_VARIANCE = 9.0  # of a rate's logarithm, times people: some faces resemble far more others than most
_LOW, _HIGH, _BINS = -1.5, 14.0, 1 << 16

_NORMAL = NormalDist()
_EDGES = np.linspace(_LOW, _HIGH, _BINS + 1)[1:]


def fit_tail(
    vectors: NDArray[np.float32], offsets: NDArray[np.float32], labels: NDArray[np.intp]
) -> tuple[Table, Table, float]:
    """Ascending scores, their rates, and the lowest rate that was measured. `labels` are 0, 1, 2, ..."""
    people = int(labels.max()) + 1
    pairs = people * (people - 1) / 2
    above = _share_above(vectors, offsets, labels)

    def closeness_at(rates: Table) -> Table:
        return _EDGES[np.searchsorted(-above, -rates)]

    last = -_NORMAL.inv_cdf(min(ENOUGH_PAIRS / pairs, 0.1))
    rates = _rates(np.linspace(-1, last, 32))
    measured = closeness_at(rates)
    slope = (measured[-1] - closeness_at(_rates(np.array([last - _SLOPE_SPAN])))[0]) / _SLOPE_SPAN
    slope = max(slope * (1 + 4 / people), 0.7 / people**0.5)  # a few people can all be alike, or all unlike
    margins = np.exp(
        _SIGMAS * np.sqrt(_PERSON_VARIANCE / people + 1 / np.maximum(rates * pairs, ENOUGH_PAIRS))
    )

    beyond = np.linspace(0, 10 - last, 65)[1:]
    far = np.maximum(beyond - max(_LOOK_ALIKES_FROM - last, 0), 0)
    rise = beyond + _BEND * beyond**2 + (_LOOK_ALIKE_BEND - _BEND) * far**2
    closeness = np.r_[measured, measured[-1] + slope * rise]
    scores = -np.expm1(-np.minimum(closeness, _HIGH)) + 1e-9 * np.arange(len(closeness))  # strictly ascending
    bounded = np.minimum(np.r_[rates * margins, _rates(last + beyond) * margins[-1]], 1)
    bounded[0] = 1
    return scores, np.minimum.accumulate(bounded), float(bounded[len(rates) - 1])


def _rates(deviates: Table) -> Table:
    return np.array([math.erfc(z / math.sqrt(2)) / 2 for z in deviates])


def _share_above(
    vectors: NDArray[np.float32], offsets: NDArray[np.float32], labels: NDArray[np.intp]
) -> Table:
    """The share of strangers beyond each of _EDGES. Every pair of people weighs the same."""
    weights = 1 / np.bincount(labels)[labels]
    counts = np.zeros(_BINS)
    for start in range(0, len(vectors), 128):
        rows, later = slice(start, start + 128), slice(start, None)
        scores = vectors[rows] @ vectors[later].T - offsets[later] - offsets[rows, None]
        closeness = -np.log(np.maximum(1 - scores, 1e-7))
        bins = ((closeness - _LOW) * (_BINS / (_HIGH - _LOW))).astype(np.intp).clip(0, _BINS - 1)
        weight = np.triu(labels[rows, None] != labels[later]) * weights[later] * weights[rows, None]
        counts += np.bincount(bins.ravel(), weight.ravel(), _BINS)
    return np.r_[counts[:0:-1].cumsum()[::-1], 0] / counts.sum()
